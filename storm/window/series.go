package window

import (
	"cmp"
	"slices"
	"sort"
)

// An item stands for a tuple, or for a pane of tuples that have been aggregated. Ids rise in order of arrival.
type item struct{ At, ID int64 }

func byTime(a, b item) int {
	if a.At != b.At {
		return cmp.Compare(a.At, b.At)
	}
	return byArrival(a, b)
}

func byArrival(a, b item) int { return cmp.Compare(a.ID, b.ID) }

// A cursor is how far a series has got. The series can be rebuilt from it and the items.
type cursor struct {
	// Admitted is the latest item that the watermark has let in.
	Admitted item
	// End is that of the last window, and Live says that it was not empty.
	End  int64
	Live bool
	// Continued says that the next window can tell what has changed since the last.
	Continued bool
	// Fresh counts the items that have been admitted since the last window, and Tuples those of the current slide.
	Fresh  int
	Tuples int64
}

// rules are what all the series of a step have in common.
type rules struct {
	Shape
	// folds has neighbouring items merged where no bound can fall between them.
	folds bool
	// reportsExpired keeps what leaves until the next window, and lingers keeps it through empty ones too.
	reportsExpired, lingers bool
	// repeats delivers a counted length at every timed slide. Without it, repeats wait for a later tuple, so that
	// their number does not depend on how far the watermark happened to get.
	repeats bool
}

// contents is told what becomes of the items of a series.
type contents interface {
	fold(into, from item)
	drop(item)
}

// A series is the windows of one key or task. It is pure: items and watermarks go in, and frames come out.
//
// An item waits until the watermark passes it, and is then held until it has left its last window.
type series struct {
	cursor
	waiting itemHeap
	// held is in order of time, except that a counted length with a timed slide goes by arrival.
	held []item
	// left counts the items that have gone from the front of held, which gives each a lasting position.
	left   int
	nextID int64
}

// A frame is a window that is due. Its slices are valid until the series is released.
type frame struct {
	// start is beginning for a counted length.
	start, end          int64
	all, fresh, expired []item
	first               bool
	// position is that of all[0]. reordered says that items have changed theirs since the last frame.
	position  int
	reordered bool
}

func newSeries() series { return series{cursor: cursor{Admitted: item{At: beginning}}} }

// restore takes back an item, in any order. restored must follow the last.
func (s *series) restore(it item) {
	if byTime(it, s.Admitted) <= 0 {
		s.held = append(s.held, it)
	} else {
		s.waiting.push(it)
	}
	s.nextID = max(s.nextID, it.ID+1)
}

func (s *series) restored(r *rules) {
	s.nextID = max(s.nextID, s.Admitted.ID+1)
	if r.kind == countByTime {
		slices.SortFunc(s.held, byArrival)
	} else {
		slices.SortFunc(s.held, byTime)
	}
}

// add takes in a tuple, and returns its item.
func (s *series) add(at int64) item {
	it := item{at, s.nextID}
	s.nextID++
	s.waiting.push(it)
	return it
}

func (s *series) empty() bool { return len(s.held) == 0 && len(s.waiting) == 0 && s.Tuples == 0 }

// due returns the watermark at which step next has something to do, if it has.
func (s *series) due(r *rules) (int64, bool) {
	waits := len(s.waiting) > 0
	switch {
	case r.kind == timeByTime && s.Live && len(s.held) > 0,
		r.kind == countByTime && s.Live && (waits || r.repeats):
		return s.End + r.slide, true
	case r.kind == sessions && len(s.held) > 0 && !s.extended(r):
		return s.Admitted.At + r.length, true
	case !waits:
		return 0, false
	case r.timedSlide():
		return r.firstEnd(s.waiting[0].At), true
	}
	return s.waiting[0].At, true
}

// extended reports whether the next item belongs to the open session.
func (s *series) extended(r *rules) bool {
	return len(s.waiting) > 0 && s.waiting[0].At <= s.Admitted.At+r.length
}

// step does what is due at a time that due has returned. If that gives a frame, release must follow.
func (s *series) step(r *rules, at int64, c contents) (frame, bool) {
	switch r.kind {
	case timeByTime:
		s.admitThrough(at)
		return s.cutByTime(r, at, c)
	case countByTime:
		s.admitThrough(at)
		return s.cutByArrival(r, at), true
	case timeByCount:
		// Tuples with equal times go in together, or the bounds would not tell what the window holds.
		if s.Tuples += s.admitThrough(at); s.Tuples >= r.slide {
			s.Tuples %= r.slide
			return s.cutByTime(r, at, c)
		}
	case countByCount:
		s.admit(r.folds && s.Tuples%r.paneTuples() != 0, c)
		if s.Tuples++; s.Tuples == r.slide {
			s.Tuples = 0
			return s.cutByCount(r, r.length), true
		}
	case sessions:
		if len(s.held) > 0 && !s.extended(r) {
			return s.cut(s.held[0].At, at, 0), true
		}
		s.admit(r.folds && len(s.held) > 0, c)
	}
	return frame{}, false
}

// remainder returns the window that an unfinished counted slide is part of, once the input has ended.
func (s *series) remainder(r *rules, c contents) (frame, bool) {
	switch missing := r.slide - s.Tuples; {
	case s.Fresh == 0:
	case r.kind == timeByCount:
		return s.cutByTime(r, s.Admitted.At, c)
	case r.kind == countByCount && r.length > missing:
		return s.cutByCount(r, r.length-missing), true
	}
	return frame{}, false
}

func (s *series) admit(fold bool, c contents) {
	s.Admitted = s.waiting.pop()
	if fold {
		c.fold(s.held[len(s.held)-1], s.Admitted)
		return
	}
	s.held = append(s.held, s.Admitted)
	s.Fresh++
}

func (s *series) admitThrough(at int64) (n int64) {
	for ; len(s.waiting) > 0 && s.waiting[0].At <= at; n++ {
		s.admit(false, nil)
	}
	return n
}

// through counts the held items up to a time.
func (s *series) through(at int64) int {
	return sort.Search(len(s.held), func(i int) bool { return s.held[i].At > at })
}

// beforeLast counts the held items that come before the last so many tuples.
func (s *series) beforeLast(r *rules, tuples int64) int {
	if r.folds && r.kind == countByCount {
		pane := r.paneTuples()
		tuples = (tuples + pane - 1) / pane
	}
	return max(len(s.held)-int(tuples), 0)
}

func (s *series) cutByTime(r *rules, end int64, c contents) (frame, bool) {
	start := end - r.length
	if expired := s.through(start); expired < len(s.held) {
		return s.cut(start, end, expired), true
	}
	shown := len(s.held) - s.Fresh
	for _, it := range s.held[shown:] {
		c.drop(it)
	}
	s.held, s.Fresh, s.End, s.Live = s.held[:shown], 0, end, false
	if !r.lingers {
		s.evict(shown, c)
		s.Continued = false
	}
	return frame{}, false
}

func (s *series) cutByCount(r *rules, tuples int64) frame {
	return s.cut(beginning, s.Admitted.At, s.beforeLast(r, tuples))
}

// cutByArrival takes the last tuples to have arrived. One that was ahead of its time goes in among those held.
func (s *series) cutByArrival(r *rules, end int64) frame {
	shown := len(s.held) - s.Fresh
	fresh, reordered := s.held[shown:], false
	slices.SortFunc(fresh, byArrival)
	if len(fresh) > 0 {
		if from, _ := slices.BinarySearchFunc(s.held[:shown], fresh[0], byArrival); from < shown {
			fresh, reordered = slices.Clone(fresh), true
			slices.SortFunc(s.held[from:], byArrival)
		}
	}
	f := s.cut(beginning, end, s.beforeLast(r, r.length))
	inside, _ := slices.BinarySearchFunc(fresh, f.all[0], byArrival)
	f.fresh, f.reordered = fresh[inside:], reordered
	return f
}

func (s *series) cut(start, end int64, expired int) frame {
	f := frame{
		start: start, end: end, first: !s.Continued, position: s.left + expired,
		all: s.held[expired:], fresh: s.held[max(len(s.held)-s.Fresh, expired):], expired: s.held[:expired],
	}
	s.Fresh, s.End, s.Live, s.Continued = 0, end, true, true
	return f
}

// release lets go of the items that no window will need, now that a frame has been delivered.
func (s *series) release(r *rules, f frame, c contents) {
	n := len(f.expired)
	switch {
	case r.kind == sessions:
		n, s.Continued = len(s.held), false
	case r.reportsExpired:
	case r.kind == timeByTime:
		n = s.through(f.end + r.slide - r.length)
	case r.kind == countByCount:
		n = s.beforeLast(r, max(r.length-r.slide, 0))
	}
	s.evict(n, c)
}

func (s *series) evict(n int, c contents) {
	for _, it := range s.held[:n] {
		c.drop(it)
	}
	s.held, s.left = s.held[n:], s.left+n
}
