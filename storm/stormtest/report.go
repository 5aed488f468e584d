package stormtest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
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
	// What its tasks say about their progress.
	Notes []string
}

// Report returns the figures so far.
func (c *Cluster) Report() Report {
	report := Report{}
	var executors []*pb.ExecutorReport
	for _, worker := range c.inner.Reports() {
		executors = append(executors, worker.GetExecutors()...)
	}
	for _, executor := range executors {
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
		sum.Notes = append(sum.Notes, executor.GetNotes()...)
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

// Checkpoints describes a topology's epochs, since the worker that coordinates them last started.
type Checkpoints struct {
	Commits, Rollbacks int
	// The size of the last checkpoint, and of what was new in it.
	TotalBytes, WrittenBytes int
	// Waiting says what holds up the next commit, and Halted why there will be none.
	Waiting, Halted string
}

// Checkpoints returns the figures so far.
func (c *Cluster) Checkpoints() Checkpoints {
	r := c.inner.Reports()[0].GetCheckpoints()
	return Checkpoints{
		Commits: int(r.GetCommits()), Rollbacks: int(r.GetRollbacks()), TotalBytes: int(r.GetTotalBytes()), WrittenBytes: int(r.GetWrittenBytes()),
		Waiting: r.GetWaiting(), Halted: r.GetHalted(),
	}
}
