// Package epoch decides when a topology cuts an epoch, commits one, rolls back or halts. It does no I/O, starts no
// goroutine and reads no clock.
//
// An attempt begins when every worker is connected: the store is fenced, which yields the last commit and a new
// incarnation, and all tasks are restored. Then, one epoch at a time, the spouts are told to send a barrier, every
// worker reports that its parts are stored, and the manifest of those is committed. The loss of a worker or a
// connection, or user code that fails after having had an effect, ends the attempt.
//
// The host's duties: pass on each report and each loss with [Coordinator.Hear]; call [Coordinator.Step] after each,
// and again until it says to wait; do what each step says, and answer a fence with [Coordinator.Fenced] and a commit
// with [Coordinator.Committed] or [Coordinator.Abandon], or either with [Coordinator.Halt], before the next step.
package epoch

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// Config describes the topology.
type Config struct {
	Workers     int
	Interval    time.Duration
	MaxAttempts int
	// Backoff returns the wait after the nth failure of user code in a row.
	Backoff func(n int) time.Duration
}

// Step is one thing for the host to do.
type Step struct {
	// Order is to be sent to every worker.
	Order *pb.EpochOrder
	// Fence asks for a new incarnation in place of this one, or with 0 in place of any.
	Fence       bool
	Incarnation uint64
	Commit      *pb.Manifest
	// Wait is how long there is nothing to do, unless news comes.
	Wait time.Duration
}

// Coordinator is the state of the protocol.
type Coordinator struct {
	config   Config
	statuses []*pb.EpochStatus // nil for a worker that is away
	outgoing *pb.EpochOrder

	last    *pb.Manifest // in the store; nil before the first fence
	next    *pb.Manifest // being committed
	running bool         // an attempt is, and has not been broken
	// The newest epoch that has been cut and the newest that has been committed, and when.
	cut, committed *pb.Cut
	cutAt          time.Time
	parts          []*pb.Part

	suspects suspects
	// After user code has failed, there is a pause, and then epochs are short until they have worked for a while.
	pause     time.Duration
	notBefore time.Time
	interval  time.Duration
	since     time.Time
	report    *pb.CheckpointReport
}

// New returns a coordinator that has heard from no worker.
func New(config Config) *Coordinator {
	return &Coordinator{config: config, interval: config.Interval, statuses: make([]*pb.EpochStatus, config.Workers), report: new(pb.CheckpointReport)}
}

// Hear takes a worker's status, or nil if the connection to it is lost.
func (c *Coordinator) Hear(worker int, status *pb.EpochStatus) {
	c.statuses[worker] = status
	switch {
	case status == nil:
		c.running = false
	case status.GetAttempt() != c.last.GetIncarnation() || !c.running:
	case status.GetBroken():
		c.running = false
		if suspect := status.GetSuspect(); suspect != nil {
			c.charge(suspect)
		}
	default:
		c.parts = append(c.parts, status.GetParts()...)
	}
}

// shortEpoch is the first interval after a failure. Committing soon leaves little to replay for the next one.
const shortEpoch = time.Millisecond

func (c *Coordinator) charge(suspect *pb.Suspect) {
	c.interval = min(shortEpoch, c.config.Interval)
	switch retries, halt := c.suspects.charge(suspect, c.config.MaxAttempts); {
	case halt != "":
		c.Halt(halt)
	case retries > 0:
		c.pause = c.config.Backoff(retries)
	}
}

// Step says what to do next. The topology is active, draining or neither.
func (c *Coordinator) Step(now time.Time, active, draining bool) Step {
	const idle = time.Hour
	if c.pause > 0 {
		c.pause, c.notBefore = 0, now.Add(c.pause)
	}
	if c.since.IsZero() {
		c.since = now
	}
	switch order := c.outgoing; {
	case order != nil:
		c.outgoing = nil
		return Step{Order: order}
	case c.report.GetHalted() != "":
	case !c.running:
		// A topology that has never been active runs no user code.
		if !active && !draining && c.last == nil || c.awaited(isConnected) != nil {
			break
		}
		if now.Before(c.notBefore) {
			return Step{Wait: c.notBefore.Sub(now)}
		}
		return Step{Fence: true, Incarnation: c.last.GetIncarnation()}
	case c.cut != c.committed:
		if c.awaited(c.hasPrepared) == nil {
			return c.commit(now, active, draining)
		}
	case c.awaited(c.isRestored) == nil && !c.cut.GetStop():
		end := c.cut.GetEnd() || c.awaited((*pb.EpochStatus).GetExhausted) == nil
		due := c.cutAt.Add(c.interval)
		if now.Before(due) && !draining && end == c.cut.GetEnd() && !slices.ContainsFunc(c.statuses, (*pb.EpochStatus).GetFull) {
			return Step{Wait: due.Sub(now)}
		}
		c.cut, c.cutAt, c.since = &pb.Cut{Epoch: c.cut.GetEpoch() + 1, End: end, Stop: draining}, now, now
		return Step{Order: c.order()}
	}
	return Step{Wait: idle}
}

func isConnected(s *pb.EpochStatus) bool { return s.GetConnected() }

func (c *Coordinator) isRestored(s *pb.EpochStatus) bool {
	return s.GetAttempt() == c.last.GetIncarnation() && s.GetRestored()
}

func (c *Coordinator) hasPrepared(s *pb.EpochStatus) bool { return s.GetPrepared() == c.cut.GetEpoch() }

// awaited returns the workers that are not ready.
func (c *Coordinator) awaited(ready func(*pb.EpochStatus) bool) (workers []int) {
	for i, status := range c.statuses {
		if !ready(status) {
			workers = append(workers, i)
		}
	}
	return workers
}

func (c *Coordinator) order() *pb.EpochOrder {
	return &pb.EpochOrder{Attempt: c.last.GetIncarnation(), Cut: c.cut, Committed: c.committed, Condemned: c.suspects.condemned}
}

func (c *Coordinator) commit(now time.Time, active, draining bool) Step {
	slices.SortFunc(c.parts, func(a, b *pb.Part) int {
		return cmp.Or(cmp.Compare(a.GetComponent(), b.GetComponent()), cmp.Compare(a.GetState().GetName(), b.GetState().GetName()),
			cmp.Compare(a.GetFirstGroup(), b.GetFirstGroup()))
	})
	changed := !slices.EqualFunc(c.parts, c.last.GetParts(), func(a, b *pb.Part) bool { return proto.Equal(a, b) })
	c.next = &pb.Manifest{
		Epoch: c.cut.GetEpoch(), Incarnation: c.last.GetIncarnation(), Committed: timestamppb.New(now),
		Finished: c.cut.GetEnd() || c.last.GetFinished() && !changed, Parts: c.parts,
	}
	c.parts = nil
	if changed || c.next.GetFinished() != c.last.GetFinished() {
		return Step{Commit: c.next}
	}
	// An epoch that changed nothing writes nothing.
	c.next, c.cut = c.last, proto.CloneOf(c.cut)
	c.cut.Empty = true
	c.Committed(now)
	return c.Step(now, active, draining)
}

// Fenced starts an attempt from the manifest that the fence returned.
func (c *Coordinator) Fenced(now time.Time, manifest *pb.Manifest) {
	if c.last != nil {
		c.report.Rollbacks++
	}
	c.last, c.running, c.parts = manifest, true, nil
	c.committed = &pb.Cut{Epoch: manifest.GetEpoch()}
	c.cut, c.cutAt, c.since = c.committed, now, now
	c.report.Epoch, c.report.Committed, c.report.TotalBytes = manifest.GetEpoch(), manifest.GetCommitted(), newBytes(manifest, nil)
	c.outgoing = c.order()
	c.outgoing.Restore = manifest
}

// Committed says that the last step's manifest is in the store.
func (c *Coordinator) Committed(now time.Time) {
	r := c.report
	r.Epoch, r.Committed, r.Duration = c.cut.GetEpoch(), timestamppb.New(now), durationpb.New(now.Sub(c.cutAt))
	r.TotalBytes, r.WrittenBytes = newBytes(c.next, nil), newBytes(c.next, c.last)
	r.Commits++
	c.last, c.committed = c.next, c.cut
	if c.interval == c.config.Interval {
		c.suspects.committed()
	}
	c.interval = min(2*c.interval, c.config.Interval)
	c.outgoing = c.order()
}

// Abandon ends the attempt, because the last step's manifest cannot be committed.
func (c *Coordinator) Abandon() { c.running = false }

// Halt stops the topology for good.
func (c *Coordinator) Halt(reason string) {
	c.report.Halted, c.running = reason, false
	c.outgoing = &pb.EpochOrder{Halted: true}
}

// newBytes returns the size of the chunks of a manifest that an older one does not have.
func newBytes(manifest, older *pb.Manifest) (size uint64) {
	known := map[string]bool{}
	for _, part := range older.GetParts() {
		for _, chunk := range part.GetChunks() {
			known[chunk.GetId()] = true
		}
	}
	for _, part := range manifest.GetParts() {
		for _, chunk := range part.GetChunks() {
			if !known[chunk.GetId()] {
				size += chunk.GetSize()
			}
		}
	}
	return size
}

// patience is how long a step may take before the report says what it is waiting for.
const patience = 2 * time.Second

// Report describes the checkpoints so far.
func (c *Coordinator) Report(now time.Time) *pb.CheckpointReport {
	r := proto.CloneOf(c.report)
	if c.since.IsZero() || now.Sub(c.since) < patience || r.GetHalted() != "" {
		return r
	}
	what, ready := "to connect", isConnected
	switch {
	case !c.running:
	case c.cut == c.committed:
		what, ready = "to restore their tasks", c.isRestored
	default:
		what, ready = fmt.Sprint("to save epoch ", c.cut.GetEpoch()), c.hasPrepared
	}
	if workers := c.awaited(ready); workers != nil {
		r.Waiting = fmt.Sprintf("the workers %v, %s", workers[:min(len(workers), 10)], what)
	}
	return r
}
