package runtime

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stormcell-io/stormcell/internal/graph"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// Changed receives when the phase or the peers may have changed. It is for one listener.
func (w *Worker) Changed() <-chan struct{} { return w.changed }

// Phase says how far the worker has come.
func (w *Worker) Phase() pb.Phase {
	all := func(test func(*executor) bool) bool {
		return !slices.ContainsFunc(w.executors, func(e *executor) bool { return !test(e) })
	}
	switch status := w.status(); {
	case all((*executor).drained):
		return pb.Phase_PHASE_DRAINED
	case all((*executor).finished):
		return pb.Phase_PHASE_FINISHED
	case status == pb.Status_STATUS_UNSPECIFIED || !w.connected.Load(),
		status == pb.Status_STATUS_ACTIVE && !all((*executor).ready):
		return pb.Phase_PHASE_STARTING
	default:
		return pb.Phase_PHASE_RUNNING
	}
}

func (e *executor) ready() bool {
	if e.worker.epochs != nil {
		return e.settled.Load() != nil
	}
	return e.opened.Load()
}

func (e *executor) finished() bool {
	if e.worker.epochs != nil {
		return e.settled.Load().GetEnd()
	}
	return e.ended.Load()
}

func (e *executor) drained() bool {
	if epochs := e.worker.epochs; epochs != nil {
		return e.settled.Load().GetStop() || epochs.halted.Load() && draining(e.worker.status())
	}
	return e.barrier.Load() >= drainBarrier
}

// Halted returns why some executors have stopped for good, or nil.
func (w *Worker) Halted() error {
	var errs []error
	if reason := w.checkpoints().GetHalted(); reason != "" {
		errs = append(errs, errors.New(reason))
	}
	for _, e := range w.executors {
		if err := e.halted.Load(); err != nil {
			errs = append(errs, *err)
		}
	}
	return errors.Join(errs...)
}

// Report describes the worker as it is now. It does not wait for any executor.
func (w *Worker) Report() *pb.WorkerReport {
	report := &pb.WorkerReport{Phase: w.Phase(), MissingPeers: w.missingPeers(), LostConnections: w.losses.Load(), Checkpoints: w.checkpoints()}
	for _, e := range w.executors {
		r := &pb.ExecutorReport{
			Component: e.component.GetName(), FirstTask: uint32(e.first), LastTask: uint32(e.last),
			Counters: e.counters.snapshot(w.now()), Errors: e.errors.newest(), Notes: e.notes.list(),
		}
		if from := e.straggler.Load(); from != nil && e.worker.epochs != nil {
			r.Notes = append(r.Notes, fmt.Sprintf("a barrier has yet to come from %s, task %d", graph.Title(from.component), from.first))
		}
		if err := e.halted.Load(); err != nil {
			r.Halted = clip((*err).Error(), maxErrorBytes)
		}
		report.Executors = append(report.Executors, r)
	}
	return report
}

func (w *Worker) checkpoints() *pb.CheckpointReport {
	if w.epochs == nil || w.epochs.host == nil {
		return nil
	}
	return w.epochs.host.report()
}

// notes are what an executor's tasks have to say, by id. The executor's own is under 0.
type notes struct {
	mu     sync.Mutex
	byTask map[int]string
}

func (n *notes) set(task int, text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.byTask == nil {
		n.byTask = map[int]string{}
	}
	if n.byTask[task] = clip(text, maxErrorBytes); text == "" {
		delete(n.byTask, task)
	}
}

func (n *notes) clear() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.byTask)
}

func (n *notes) list() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Compact(slices.Sorted(maps.Values(n.byTask)))
}

// counters are added to once a batch, and read from any goroutine.
type counters struct {
	emitted, transferred, executed        atomic.Uint64
	acked, failed, timedOut, deadLettered atomic.Uint64
	completeMicros                        atomic.Uint64
	pending, retrying, queued             atomic.Int64
	holds                                 atomic.Pointer[holds]
	idle, blocked                         stopwatch
}

func (c *counters) snapshot(now time.Duration) *pb.Counters {
	// Summed over trees, the time soon outgrows a time.Duration.
	micros := c.completeMicros.Load()
	return &pb.Counters{
		Emitted: c.emitted.Load(), Transferred: c.transferred.Load(), Executed: c.executed.Load(),
		Acked: c.acked.Load(), Failed: c.failed.Load(), TimedOut: c.timedOut.Load(), DeadLettered: c.deadLettered.Load(),
		Pending: uint64(c.pending.Load()), Retrying: uint64(c.retrying.Load()),
		Held: uint64(c.holds.Load().count.Load()), Queued: uint64(c.queued.Load()),
		CompleteTime: &durationpb.Duration{Seconds: int64(micros / 1e6), Nanos: int32(micros % 1e6 * 1e3)},
		BlockedTime:  durationpb.New(c.blocked.read(now)),
		IdleTime:     durationpb.New(c.idle.read(now)),
	}
}

// stopwatch can be read while it runs. It holds twice the total, or while running twice the total less the start
// time, plus one.
type stopwatch struct{ state atomic.Int64 }

func (s *stopwatch) start(now time.Duration) { s.state.Add(1 - 2*int64(now)) }
func (s *stopwatch) stop(now time.Duration)  { s.state.Add(2*int64(now) - 1) }

func (s *stopwatch) read(now time.Duration) time.Duration {
	state := s.state.Load()
	return time.Duration(state>>1) + time.Duration(state&1)*now
}

const (
	keptErrors    = 10
	maxErrorBytes = 2 << 10
	// At most loggedErrors of an executor's errors are logged in each logPeriod.
	loggedErrors = 5
	logPeriod    = 10 * time.Second
)

// errorLog keeps an executor's newest errors.
type errorLog struct {
	mu      sync.Mutex
	kept    []*pb.TaskError
	period  time.Time // when it began
	logged  int
	skipped int
}

func (l *errorLog) add(t *Task, err error) {
	now := time.Now()
	entry := &pb.TaskError{Time: timestamppb.New(now), Task: uint32(t.ID), Message: clip(err.Error(), maxErrorBytes)}

	l.mu.Lock()
	defer l.mu.Unlock()
	// One error that repeats must not push the others out.
	l.kept = slices.DeleteFunc(l.kept, func(old *pb.TaskError) bool { return old.GetMessage() == entry.GetMessage() })
	l.kept = append(l.kept[max(len(l.kept)-keptErrors+1, 0):], entry)

	if now.Sub(l.period) >= logPeriod {
		if l.skipped > 0 {
			t.Log.Warn("errors were left out of the log", "count", l.skipped)
		}
		l.period, l.logged, l.skipped = now, 0, 0
	}
	if l.logged++; l.logged > loggedErrors {
		l.skipped++
		return
	}
	t.Log.Error(entry.GetMessage())
}

func (l *errorLog) newest() []*pb.TaskError {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.kept)
}
