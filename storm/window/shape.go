package window

import (
	"errors"
	"fmt"
	"math"
	"time"
)

// Times are nanoseconds since 1970. These limits leave room to add a few durations to any time without overflow.
const (
	year        = 365 * 24 * time.Hour
	maxDuration = 10 * year
	maxTime     = int64(250 * year)

	beginning int64 = math.MinInt64
	endOfTime int64 = math.MaxInt64
)

func toTime(at int64) time.Time { return time.Unix(0, at).UTC() }

// Tuples is a length or slide that is counted in tuples.
type Tuples int

// An Extent is a length or slide: a duration, or a number of [Tuples].
type Extent interface{ time.Duration | Tuples }

// A Shape says where windows start and end. Make one with [Tumbling], [Sliding] or [Sessions].
type Shape struct {
	kind kind
	// A session's gap is its length.
	length, slide int64
}

// kind names the unit of the length, and then that of the slide.
type kind uint8

const (
	timeByTime kind = iota + 1
	timeByCount
	countByTime
	countByCount
	sessions
)

// Tumbling windows follow one another without overlap, so each tuple is in exactly one.
func Tumbling[E Extent](length E) Shape { return Sliding(length, length) }

// Sliding windows have a length, and one ends after each slide. A slide that is a duration ends them at its multiples
// since 1970. With a slide longer than the length, some tuples are in no window.
func Sliding[L, S Extent](length L, slide S) Shape {
	s := Shape{kind: timeByTime, length: int64(length), slide: int64(slide)}
	switch {
	case counted[L]() && counted[S]():
		s.kind = countByCount
	case counted[L]():
		s.kind = countByTime
	case counted[S]():
		s.kind = timeByCount
	}
	return s
}

func counted[E Extent]() bool {
	_, ok := any(E(0)).(Tuples)
	return ok
}

// Sessions are runs of tuples that are at most gap apart. One starts with its first tuple, and ends gap after its last.
func Sessions(gap time.Duration) Shape { return Shape{kind: sessions, length: int64(gap)} }

func (s Shape) countsLength() bool { return s.kind == countByTime || s.kind == countByCount }
func (s Shape) countsSlide() bool  { return s.kind == timeByCount || s.kind == countByCount }
func (s Shape) timedSlide() bool   { return s.kind == timeByTime || s.kind == countByTime }

// String describes the shape, as in "10s sliding by 5 tuples".
func (s Shape) String() string {
	if s.kind == sessions {
		return "sessions with a gap of " + time.Duration(s.length).String()
	}
	return spell(s.length, s.countsLength()) + " sliding by " + spell(s.slide, s.countsSlide())
}

func spell(n int64, tuples bool) string {
	if tuples {
		return fmt.Sprintf("%d tuples", n)
	}
	return time.Duration(n).String()
}

func (s Shape) check() error {
	switch s.kind {
	case 0:
		return errors.New("its windows have no shape: make one with Tumbling, Sliding or Sessions")
	case sessions:
		return checkExtent("gap", s.length, false)
	}
	if err := checkExtent("length", s.length, s.countsLength()); err != nil {
		return err
	}
	return checkExtent("slide", s.slide, s.countsSlide())
}

func checkExtent(name string, n int64, tuples bool) error {
	switch {
	case tuples && (n < 1 || n > math.MaxInt32):
		return fmt.Errorf("its %s is %d tuples: choose from 1 to %d", name, n, math.MaxInt32)
	case !tuples && (n < int64(time.Millisecond) || n > int64(maxDuration)):
		return fmt.Errorf("its %s is %v: choose from 1ms to ten years", name, time.Duration(n))
	}
	return nil
}

// firstEnd returns the first multiple of a timed slide that is at or after a time.
func (s Shape) firstEnd(at int64) int64 {
	past := at % s.slide
	if past > 0 {
		return at - past + s.slide
	}
	return at - past
}

// pane returns the stretch (start, end] around a time inside which no window of a timeByTime shape starts or ends.
// There are at most two panes to a slide, however little the length and the slide have in common.
func (s Shape) pane(at int64) (start, end int64) {
	end = s.firstEnd(at)
	cut := end - s.length%s.slide
	switch {
	case cut == end:
		return end - s.slide, end
	case at <= cut:
		return end - s.slide, cut
	}
	return cut, end
}

// paneTuples returns how many tuples in a row are always in the same windows of a countByCount shape.
func (s Shape) paneTuples() int64 {
	a, b := s.length, s.slide
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// closed reports whether a tuple has missed its place, once windows have been delivered up to a watermark.
func (s Shape) closed(at, mark int64) bool {
	switch {
	case at > mark:
		return false
	case s.timedSlide():
		return s.firstEnd(at) <= mark
	case s.countsSlide():
		return at < mark
	}
	return true
}
