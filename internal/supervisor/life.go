package supervisor

import "time"

// state is where a worker is in its life on a slot.
type state int

const (
	waiting  state = iota // for its next attempt, which is due at once if it is new
	fetching              // its folder is being laid out
	ready                 // to start, once its predecessors have gone
	starting              // its process has not reported yet
	running
	hung     // its process has been killed for its silence; another will follow
	stopping // it is no longer wanted, and has been asked to go
	killed   // it did not go within the grace
)

// action is what a life asks to have done.
type action int

const (
	nothing   action = iota
	prepare          // lay out the folder, then call prepared
	launch           // start the process, and call exited when it ends or cannot start
	terminate        // give up preparing, and send the process SIGTERM
	kill             // send the process SIGKILL
	release          // nothing is left of the worker: free the slot
)

const (
	firstBackoff    = 100 * time.Millisecond
	maxBackoff      = 30 * time.Second
	maxFetchBackoff = 3 * time.Second // the cause is usually nimbus's absence, and its return should be noticed soon
	healthySpell    = 5 * time.Second // a process that reports for this long was not in a crash loop
)

// verdict is what the node's assignment says of a worker.
type verdict int

const (
	undecided verdict = iota // there is no assignment yet
	wanted
	unwanted
)

// orders are the facts from outside on which a life decides.
type orders struct {
	verdict verdict
	// blocked holds back the start while a worker that this one replaces is still on the node.
	blocked                           bool
	startTimeout, silenceLimit, grace time.Duration
}

// life decides what happens to one worker on one slot. It does no I/O and reads no clock: the caller tells it what
// has happened, and calls next until that asks for nothing. Times are readings of an [awakeClock].
type life struct {
	state     state
	busy      bool          // a process or a preparation is under way
	laidOut   bool          // the folder can be trusted
	since     time.Duration // when the state was entered
	lastHeard time.Duration
	pause     time.Duration // how long it is waiting for
	crashes   int           // in a row
	misses    int           // failed preparations in a row
}

// adoptedLife is the life of a process that was found running.
func adoptedLife(now time.Duration) life {
	return life{state: running, busy: true, since: now, lastHeard: now}
}

func (l *life) enter(s state, now time.Duration) { l.state, l.since = s, now }

func (l *life) leaving() bool { return l.state == stopping || l.state == killed }

// next returns the next thing to do, and takes it as begun.
func (l *life) next(now time.Duration, o orders) action {
	switch {
	case !l.busy && (l.leaving() || o.verdict != wanted):
		return release
	case o.verdict == unwanted && !l.leaving():
		l.enter(stopping, now)
		return terminate
	}
	if due, ok := l.due(o); !ok || now < due {
		return nothing
	}
	switch l.state {
	case stopping:
		l.enter(killed, now)
		return kill
	case starting, running:
		l.enter(hung, now)
		return kill
	}
	l.busy = true
	if !l.laidOut {
		l.enter(fetching, now)
		return prepare
	}
	l.enter(starting, now)
	l.lastHeard = now
	return launch
}

// due returns when the present state runs out, if it does.
func (l *life) due(o orders) (at time.Duration, ok bool) {
	switch l.state {
	case waiting:
		return l.since + l.pause, !o.blocked || !l.laidOut
	case ready:
		return l.since, !o.blocked
	case starting:
		return l.since + o.startTimeout, true
	case running:
		// With no assignment nothing could take its place, and its topology's limit is unknown.
		return l.lastHeard + o.silenceLimit, o.verdict == wanted
	case stopping:
		return l.since + o.grace, true
	}
	return 0, false
}

// prepared records the end of a preparation.
func (l *life) prepared(now time.Duration, ok bool) {
	l.busy, l.laidOut = false, ok
	switch {
	case l.leaving():
	case ok:
		l.misses = 0
		l.enter(ready, now)
	default:
		l.misses++
		l.pause = backoff(l.misses, maxFetchBackoff)
		l.enter(waiting, now)
	}
}

// heard records a report from the process.
func (l *life) heard(now time.Duration) {
	if l.state == starting {
		l.enter(running, now)
	}
	if l.state == running {
		l.lastHeard = now
		if now-l.since >= healthySpell {
			l.crashes = 0
		}
	}
}

// exited records the end of the process.
func (l *life) exited(now time.Duration) {
	l.busy = false
	if l.leaving() {
		return
	}
	// The first restart is at once and from the folder as it is. If that fails too, the folder may be the cause.
	l.pause = backoff(l.crashes, maxBackoff)
	l.laidOut = l.laidOut && l.crashes == 0
	l.crashes++
	l.enter(waiting, now)
}

// backoff returns the pause after that many failures: none, then firstBackoff, doubling up to limit.
func backoff(failures int, limit time.Duration) time.Duration {
	if failures == 0 {
		return 0
	}
	return min(firstBackoff<<min(failures-1, 16), limit)
}

// clockTick is the longest that the supervisor goes without reading its clock.
const clockTick = 200 * time.Millisecond

// awakeClock tells the time for which the supervisor has been able to listen. A long gap between two readings means
// that it was frozen, or the machine asleep, and is not held against the workers.
type awakeClock struct {
	last    time.Time
	elapsed time.Duration
}

func (c *awakeClock) read(now time.Time) time.Duration {
	c.elapsed += min(now.Sub(c.last), 2*clockTick)
	c.last = now
	return c.elapsed
}
