package window

import "slices"

// stacks totals a sliding run of panes with about three merges a pane, however long the run is, and needs no way to
// subtract one. The older panes each have the total from themselves to the middle, and the newer share one total.
// When the older ones have all left, the newer take their place.
//
// It is a cache, and is not saved.
type stacks[A any] struct {
	// older[i] is the total of the panes from position middle-1-i up to middle.
	older []A
	// newer is the total from middle up to end.
	newer       A
	middle, end int
}

// total returns the aggregate of a frame. It may share memory with a pane, so it must not be changed or kept.
func (s *stacks[A]) total(f frame, pane func(item) A, merge func(*A, A)) A {
	if f.reordered {
		s.middle = 0
	}
	if len(f.all) == 1 {
		return pane(f.all[0])
	}
	end := f.position + len(f.all)
	if f.position >= s.middle {
		*s = stacks[A]{older: make([]A, 0, len(f.all)), middle: end, end: end}
		for _, it := range slices.Backward(f.all) {
			var sum A
			merge(&sum, pane(it))
			if n := len(s.older); n > 0 {
				merge(&sum, s.older[n-1])
			}
			s.older = append(s.older, sum)
		}
	}
	for ; s.end < end; s.end++ {
		merge(&s.newer, pane(f.all[s.end-f.position]))
	}
	var sum A
	merge(&sum, s.older[s.middle-1-f.position])
	if s.end > s.middle {
		merge(&sum, s.newer)
	}
	return sum
}
