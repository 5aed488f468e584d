package window

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/stormcell-io/stormcell/storm"
)

// EventTime adds a bolt that reads each tuple's time from the tuple, and keeps the watermark that closes windows.
//
// A tuple is late if its time is more than the [Lag] behind the highest earlier one from the same task. No timer has
// a part in that, so a replay gives the same windows, provided that each task of s emits the same tuples in the same
// order. So put it right behind the spout, or behind bolts that take their input by [storm.Stream.Identity].
func EventTime[T any](s storm.Stream[T], name string, at func(T) time.Time, opts ...ClockOption) Timed[T] {
	return addClock[NoKey](s, name, at, nil, opts)
}

// PartitionedEventTime is [EventTime] for a stream whose tasks each interleave a few partitions, such as those of a
// log. A tuple is late only by the earlier ones of its own partition, and windows wait for the slowest partition.
func PartitionedEventTime[P comparable, T any](s storm.Stream[T], name string, at func(T) time.Time, partition func(T) P, opts ...ClockOption) Timed[T] {
	return addClock(s, name, at, partition, opts)
}

func addClock[P comparable, T any](s storm.Stream[T], name string, at func(T) time.Time, partition func(T) P, opts []ClockOption) Timed[T] {
	settings := clockSettings{interval: 200 * time.Millisecond, idle: time.Minute, jump: time.Hour}
	for _, opt := range opts {
		opt(&settings)
	}
	refuse(s.Topology(), name, settings.check())
	open := func(task *storm.Task) (*clock[P, T], error) {
		return newClock(task, s.Component(), settings, at, partition), nil
	}
	tick := storm.TickEvery(max(settings.interval, time.Millisecond))
	out := storm.AddBolt(s.Identity(), name, open, storm.Like(s.Component()), tick)
	return Timed[T]{topology: s.Topology(), stamped: []storm.Stream[stamped[T]]{out}}
}

// A ClockOption configures [EventTime].
type ClockOption func(*clockSettings)

type clockSettings struct {
	lag, interval, idle, jump time.Duration
	closeWhenIdle             bool
}

// Lag is how far out of order tuples may be without being late. Windows close that much later. The default is 0.
func Lag(d time.Duration) ClockOption { return func(s *clockSettings) { s.lag = d } }

// WatermarkInterval is how often windows are told of the time. It decides how soon they close, and not what is in
// them. The default is 200 ms.
func WatermarkInterval(d time.Duration) ClockOption { return func(s *clockSettings) { s.interval = d } }

// IdleAfter is how long windows wait for a task or partition that sends nothing. Time in which it is held up by
// backpressure does not count. When it comes back, its tuples are late if their windows have closed meanwhile.
// The default is a minute, and 0 waits for ever.
func IdleAfter(d time.Duration) ClockOption { return func(s *clockSettings) { s.idle = d } }

// CloseWhenIdle lets the time of an idle input run on with the wall clock, so that the last windows close although
// no tuple comes. A backlog that arrives after an outage is then late. By default, while every input is idle, windows
// stay open.
func CloseWhenIdle() ClockOption { return func(s *clockSettings) { s.closeWhenIdle = true } }

// MaxJump is how far, beyond the lag, a tuple's time may be ahead of the highest before it and be believed at once.
// After a longer jump the next few tuples decide. If they are as far ahead, it was a gap in the data. If not, the
// timestamp is wild: the tuple goes to the late stream and moves no watermark. The default is an hour.
func MaxJump(d time.Duration) ClockOption { return func(s *clockSettings) { s.jump = d } }

func (s clockSettings) check() error {
	var errs []error
	if s.lag < 0 || s.lag > maxDuration {
		errs = append(errs, fmt.Errorf("its lag is %v: choose from 0 to ten years", s.lag))
	}
	if s.closeWhenIdle && s.idle == 0 {
		errs = append(errs, errors.New("it has CloseWhenIdle but is never idle: give IdleAfter a limit"))
	}
	return errors.Join(append(errs,
		checkExtent("watermark interval", int64(s.interval), false),
		checkExtent("idle limit", int64(cmp.Or(s.idle, time.Minute)), false),
		checkExtent("longest jump", int64(s.jump), false))...)
}

// patience is how long the clock waits for tuples that are probably about to come.
func (s clockSettings) patience() time.Duration {
	return min(cmp.Or(s.idle, time.Minute), time.Minute) / 10
}
