package window

import "time"

// A jump in time is believed once so many of the tuples behind it agree, unless so many disagree first. Agreeing takes
// more, because a real gap that is doubted costs one tuple and a wild timestamp that is believed costs all that follow.
const (
	votesFor     = 8
	votesAgainst = 3
	// A jump that ends the input has no tuples behind it. It is believed unless it is longer than this.
	maxLastJump = int64(100 * 24 * time.Hour)
)

// limits are how far a tuple's time may be behind and ahead of the highest before it.
type limits struct{ lag, jump int64 }

// A partition is a run of tuples that is roughly in order of time. It says which are late. It is pure.
type partition[T any] struct {
	// Highest is beginning until a time has been believed.
	Highest int64
	// Doubted is a tuple that jumps ahead, and those that have come since. At is the tuple's own time.
	Doubted    []stamped[T]
	Late, Wild int64
}

// plausible reports whether a tuple can be stamped at once. If not, it goes to doubt.
func (p *partition[T]) plausible(l limits, at int64) bool {
	return at <= p.Highest+l.jump && len(p.Doubted) == 0
}

// stamp returns the time of a tuple that is believed, or beginning if it is late.
func (p *partition[T]) stamp(l limits, at int64) int64 {
	if at+l.lag < p.Highest {
		p.Late++
		return beginning
	}
	p.Highest = max(p.Highest, at)
	return at
}

// watermark returns the latest time that no tuple can have and be on time. Windows include their ends, so that is
// just short of the lag.
func (p *partition[T]) watermark(l limits) int64 {
	if p.Highest == beginning {
		return beginning
	}
	return p.Highest - l.lag - 1
}

// A verdict is what becomes of a jump.
type verdict uint8

const (
	undecided verdict = iota
	believed
	wild
)

// A judge gives the verdict on a jump to a time, from the votes of the tuples behind it.
type judge func(highest, at int64, agree, disagree int) verdict

// byQuorum waits for enough votes. The very first time needs only one, since there is nothing else to go by.
func byQuorum(highest, _ int64, agree, disagree int) verdict {
	switch {
	case disagree >= votesAgainst:
		return wild
	case agree >= votesFor, agree > disagree && highest == beginning:
		return believed
	}
	return undecided
}

// afterSilence makes do with the votes so far, and gives the wall clock one. It believes no time in the future.
func afterSilence(l limits, now int64) judge {
	return func(_, at int64, agree, disagree int) verdict {
		switch {
		case disagree >= max(agree, 1):
			return wild
		case at <= now+l.jump && (agree > 0 || at >= now-l.jump):
			return believed
		}
		return undecided
	}
}

// atEnd makes do with the votes so far, and always decides.
func atEnd(highest, at int64, agree, disagree int) verdict {
	if agree > disagree || disagree == 0 && (highest == beginning || at <= highest+maxLastJump) {
		return believed
	}
	return wild
}

// settle stamps and emits the doubted tuples in order, as far as a judge can decide.
func (p *partition[T]) settle(l limits, decide judge, emit func(stamped[T])) {
	for ; len(p.Doubted) > 0; p.Doubted = p.Doubted[1:] {
		v := p.Doubted[0]
		switch p.verdict(l, decide) {
		case undecided:
			return
		case believed:
			v.At = p.stamp(l, v.At)
		case wild:
			v.At = beginning
			p.Wild++
		}
		emit(v)
	}
	p.Doubted = nil
}

// verdict judges the first doubted tuple.
func (p *partition[T]) verdict(l limits, decide judge) verdict {
	at := p.Doubted[0].At
	if at <= p.Highest+l.jump {
		return believed
	}
	var agree, disagree int
	for _, v := range p.Doubted[1:] {
		if v.At+l.jump >= at {
			agree++
		} else {
			disagree++
		}
		if v := byQuorum(p.Highest, at, agree, disagree); v != undecided {
			return v
		}
	}
	return decide(p.Highest, at, agree, disagree)
}
