package window

import (
	"time"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/operator"
)

// A stopwatch measures the time in which a task's inputs could have sent it tuples.
//
// A task cannot see that a sender is blocked on some other bolt, or paused by an outage of the state store. But such
// a sender passes on no barriers either. So time is counted only from one barrier to the next, and a lap that took
// longer than it should have counts for no more than a normal one.
type stopwatch struct {
	task    *storm.Task
	longest time.Duration
	started time.Time
	blocked time.Duration
}

func newStopwatch(task *storm.Task) stopwatch {
	interval := time.Second
	// The topology would not have been built with a bad value.
	_ = task.Config.Get("topology.state.checkpoint.interval.ms", &interval)
	return stopwatch{task: task, longest: interval, started: time.Now(), blocked: operator.Blocked(task)}
}

// lap is called at each barrier.
func (s *stopwatch) lap() time.Duration {
	now, blocked := time.Now(), operator.Blocked(s.task)
	free := now.Sub(s.started) - (blocked - s.blocked)
	s.started, s.blocked = now, blocked
	return min(max(free, 0), s.longest)
}
