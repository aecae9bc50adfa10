package check

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestRecovery(t *testing.T) {
	// A character is a second: clean (.), amiss (x), or amiss while Kubernetes lags (k).
	for samples, want := range map[string]Verdict{
		"..":              Pending,
		"...":             Recovered,
		"xxxxx...":        Recovered,
		"xxxxxx":          TooSlow,
		"..x..x":          TooSlow,
		"kkkkkkxxxx...":   Recovered,
		"kkkkkkxxxxx":     TooSlow,
		"kkkkkkkkkkkkkkk": Pending,

		"kkkkkkkkkkkkkkkk": TooSlow,
	} {
		recovery := Recovery{Allowance: 4 * time.Second, Patience: 14 * time.Second, Start: origin}
		verdict := Pending
		for second, sample := range samples {
			assert.Equal(t, Pending, verdict, "%s was decided early", samples)
			verdict = recovery.Take(Sample{Began: at(second), Ended: at(second), Clean: sample == '.', Lagging: sample == 'k'})
		}
		assert.Equal(t, want, verdict, samples)
	}
}
