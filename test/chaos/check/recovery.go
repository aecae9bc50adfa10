package check

import "time"

// CleanSamples is how many samples in a row must find nothing amiss.
const CleanSamples = 3

// Recovery decides from one sample after another whether the cluster has recovered in time.
type Recovery struct {
	// Allowance is perpod's time. It counts from the end of the faults, or from when Kubernetes was last shown to lag.
	Allowance time.Duration
	// Patience is Kubernetes' time.
	Patience time.Duration
	// Start is when the faults ended.
	Start time.Time

	lagged time.Time
	streak int
}

// Sample is one look at the cluster.
type Sample struct {
	Began, Ended time.Time
	// Clean says that nothing was amiss.
	Clean bool
	// Lagging says that Kubernetes itself had yet to do something; see Kubernetes.Lag.
	Lagging bool
}

// Verdict is what the samples so far amount to.
type Verdict int

// The verdicts.
const (
	Pending Verdict = iota
	Recovered
	TooSlow
)

// Take takes in the next sample.
func (r *Recovery) Take(sample Sample) Verdict {
	if sample.Clean {
		r.streak++
		if r.streak >= CleanSamples {
			return Recovered
		}
		return Pending
	}
	r.streak = 0
	if sample.Lagging {
		r.lagged = sample.Ended
	}
	if sample.Began.Sub(r.Since()) > r.Allowance || sample.Began.Sub(r.Start) > r.Patience {
		return TooSlow
	}
	return Pending
}

// Since returns when perpod's time began.
func (r *Recovery) Since() time.Time {
	if r.lagged.IsZero() {
		return r.Start
	}
	return r.lagged
}
