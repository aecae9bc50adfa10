package upgrade

import (
	"context"
	_ "embed" // for go:embed
	"fmt"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/perpod/perpod/api/v1alpha1"
	"github.com/perpod/perpod/test/lab"
)

// Namespace holds the scenario's workloads.
const Namespace = "released"

//go:embed scenario.yaml
var scenario string

var statefulSets = []lab.Echo{
	{
		Name: "dedicated", Replicas: 3, Nodes: []string{"n1", "n2", "n3"},
		Env: map[string]string{"HOST": v1alpha1.PodAnnotation("dedicated", v1alpha1.PodHost)},
	},
	{Name: "shared", Replicas: 3, Nodes: []string{"n1", "n2", "n3"}},
	{Name: "scaled", Replicas: 2, Nodes: []string{"n1", "n2"}},
	{Name: "deleted", Replicas: 1, Nodes: []string{"n3"}},
	{Name: "waiting", Replicas: 1, Nodes: []string{"n1"}},
}

// history is what the user does next, as kubectl commands.
var history = []string{
	"wait --for=condition=Ready pps/dedicated pps/shared pps/scaled pps/deleted",
	"wait --for=jsonpath={.status.readyReplicas}=3 statefulset/dedicated statefulset/shared",
	"scale statefulset/scaled --replicas=1",
	"delete pps/deleted",
	// The running pods have read the former host, which perpod then records on them.
	`patch pps/dedicated --type=merge --patch={"spec":{"advertisedHost":"$(POD_NAME).example.com"}}`,
	"annotate service/dedicated-0 example.com/foreign=kept",
	"wait --for=delete service/scaled-1 service/deleted-0",
	"wait --for=condition=PodsCurrent=false pps/dedicated",
	"wait --for=condition=Announced pps/dedicated pps/shared pps/scaled",
	"wait --for=condition=perpod.io/Announced service/hand-written service/keyed-tcp service/keyed-udp",
	`wait --for=jsonpath={.status.conditions[?(@.type=="perpod.io/Announced")].reason}=AddressInUse service/in-use`,
}

// Populate has the installed perpod serve Dedicated, Shared, retained and hand-written workloads, on three nodes.
func Populate(ctx context.Context, l *lab.Lab) error {
	if err := l.Client.Do(takePoolAddress); err != nil {
		return err
	}
	if err := kubectl(ctx, l, "wait --for=condition=Established crd --all", "create namespace "+Namespace); err != nil {
		return err
	}
	if err := l.Apply(ctx, scenario, "--namespace", Namespace); err != nil {
		return err
	}
	for _, set := range statefulSets {
		set.Namespace, set.Gated = Namespace, true
		if err := l.API.Create(ctx, set.StatefulSet()); err != nil {
			return err
		}
	}
	if err := kubectl(ctx, l, history...); err != nil {
		return err
	}
	return lab.Await(ctx, "the ledger to retain two addresses", func(ctx context.Context) error {
		retained, err := Retained(ctx, l)
		if err == nil && len(retained) != 2 {
			return fmt.Errorf("it retains %v", retained)
		}
		return err
	})
}

// takePoolAddress puts the one address of the pool in-use on a host's interface.
func takePoolAddress() error {
	link, err := netlink.LinkByName(lab.Interface)
	if err != nil {
		return err
	}
	address, err := netlink.ParseAddr("192.0.2.3/24")
	if err != nil {
		return err
	}
	return netlink.AddrReplace(link, address)
}

// Retained returns the addresses that the ledger retains, by the name of the Service that would have each.
func Retained(ctx context.Context, l *lab.Lab) (map[string]string, error) {
	var ledger v1alpha1.AddressAllocationList
	err := l.API.List(ctx, &ledger)
	retained := map[string]string{}
	for _, entry := range ledger.Items {
		for _, holder := range entry.Spec.Holders {
			if holder.Service == "" {
				retained[holder.PerPodService+"-"+holder.Member] = entry.Spec.Address
			}
		}
	}
	return retained, err
}

// kubectl runs commands, whose arguments have no spaces, in the scenario's namespace.
func kubectl(ctx context.Context, l *lab.Lab, commands ...string) error {
	for _, command := range commands {
		args := append(strings.Fields(command), "--namespace="+Namespace)
		if args[0] == "wait" {
			args = append(args, "--timeout="+lab.Patience.String())
		}
		if _, err := l.Kubectl(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}
