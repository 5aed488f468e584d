package stormtest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Report holds the figures of each component, by name.
type Report map[string]Component

// Component holds a component's figures, summed over its tasks since their workers last started. Acked, Failed and
// TimedOut count a spout's records and a bolt's tuples.
type Component struct {
	Emitted, Transferred, Executed        int
	Acked, Failed, TimedOut, DeadLettered int
	// What is unfinished right now.
	Pending, Retrying, Held int
	// The newest few of each executor.
	Errors []string
}

// Report returns the figures so far.
func (c *Cluster) Report() Report {
	report := Report{}
	for _, executor := range c.inner.Reports() {
		sum, n := report[executor.GetComponent()], executor.GetCounters()
		sum.Emitted += int(n.GetEmitted())
		sum.Transferred += int(n.GetTransferred())
		sum.Executed += int(n.GetExecuted())
		sum.Acked += int(n.GetAcked())
		sum.Failed += int(n.GetFailed())
		sum.TimedOut += int(n.GetTimedOut())
		sum.DeadLettered += int(n.GetDeadLettered())
		sum.Pending += int(n.GetPending())
		sum.Retrying += int(n.GetRetrying())
		sum.Held += int(n.GetHeld())
		for _, err := range executor.GetErrors() {
			sum.Errors = append(sum.Errors, err.GetMessage())
		}
		report[executor.GetComponent()] = sum
	}
	return report
}

func (r Report) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(r)) {
		fmt.Fprintf(&text, "%s: %+v\n", name, r[name])
	}
	return text.String()
}
