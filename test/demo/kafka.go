package main

import (
	"context"

	"github.com/perpod/perpod/test/workloads/kafka"
)

// runKafka narrates the scenario that make test-workloads runs.
func (d demo) runKafka(ctx context.Context, sample string) error {
	heading("Packing Kafka's image from its jars, and making a pool of addresses")
	if err := kafka.Prepare(ctx, d.Lab); err != nil {
		return err
	}
	if err := d.applySamples(ctx, "quickstart/addresspool.yaml"); err != nil {
		return err
	}
	for _, step := range kafka.NewScenario(d.Lab, namespace, sample, line).Steps() {
		heading(step.Title)
		if err := step.Run(ctx); err != nil {
			return err
		}
	}
	return nil
}
