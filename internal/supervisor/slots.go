package supervisor

import (
	"context"
	"maps"
	"slices"
	"time"

	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

const (
	reportInterval = time.Second
	// Workers too report once a second, so a shorter limit would kill healthy ones.
	minSilenceLimit = 2 * time.Second
)

// slots closes the gap between the assignment and what runs. One goroutine owns it, and the others post it events.
type slots struct {
	*Supervisor
	events chan func()

	clock      awakeClock
	now        time.Duration
	assignment *pb.NodeAssignment // nil until there is one
	jobs       map[uint32]*job    // by port
	workers    map[uint32]*worker // by port
	reportDue  time.Duration
}

// post has the owning goroutine run an event, unless ctx ends first.
func (s *slots) post(ctx context.Context, event func()) {
	select {
	case s.events <- event:
	case <-ctx.Done():
	}
}

func (s *slots) run(ctx context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		event := func() {}
		select {
		case event = <-s.events:
		case <-timer.C:
		case <-ctx.Done():
			return
		}
		s.now = s.clock.read(time.Now())
		event()
		s.reconcile(ctx)
		if s.now >= s.reportDue {
			s.report()
		}
		timer.Reset(s.nextWake() - s.now)
	}
}

// assign makes a the assignment. It is stored before it is acted on, so the stored one is never behind the workers.
func (s *slots) assign(a *pb.NodeAssignment) {
	if err := storeAssignment(s.home.assignment(), s.creds.Pin(), a); err != nil {
		s.log.Warn("cannot store the assignment, so a restart would have to wait for nimbus", "error", err)
	}
	s.assignment, s.jobs = a, jobsIn(a, s.node)
	s.nimbus.Learn(a.GetNimbuses())
	s.changed()
}

// changed has a report sent at the end of this turn.
func (s *slots) changed() { s.reportDue = s.now }

// reconcile does all that can be done now.
func (s *slots) reconcile(ctx context.Context) {
	for acted := true; acted; {
		acted = false
		for port, j := range s.jobs {
			if s.workers[port] == nil {
				s.workers[port] = newWorker(ctx, j.placement, life{})
			}
		}
		for _, w := range s.workers {
			if j := s.jobs[w.port]; j != nil && j.placement == w.placement {
				w.follow(j)
			}
			if next := w.life.next(s.now, s.orders(w)); next != nothing {
				s.act(ctx, w, next)
				s.changed()
				acted = true
			}
		}
	}
}

func (s *slots) orders(w *worker) orders {
	limits := s.cluster.Supervisor
	o := orders{startTimeout: limits.StartTimeout, silenceLimit: limits.WorkerTimeout, grace: limits.ShutdownGrace}
	switch j := s.jobs[w.port]; {
	case j != nil && j.placement == w.placement:
		o.verdict = wanted
		if j.settings.WorkerTimeout > 0 {
			o.silenceLimit = j.settings.WorkerTimeout
		}
	case s.assignment != nil:
		o.verdict = unwanted
	}
	o.silenceLimit = max(o.silenceLimit, minSilenceLimit)
	for _, other := range s.workers {
		o.blocked = o.blocked || other.process != nil && w.replaces(other.placement)
	}
	return o
}

func (s *slots) nextWake() time.Duration {
	wake := min(s.now+clockTick, s.reportDue)
	for _, w := range s.workers {
		if due, ok := w.life.due(s.orders(w)); ok {
			wake = min(wake, due)
		}
	}
	return wake
}

// report publishes the state of the slots, to nimbus and to the janitor.
func (s *slots) report() {
	report := &pb.NodeReport{Node: s.node, AssignmentVersion: s.assignment.GetVersion()}
	use := &usage{assignment: s.assignment}
	for _, port := range slices.Sorted(maps.Keys(s.workers)) {
		report.Slots = append(report.Slots, s.workers[port].slotReport())
		use.placements = append(use.placements, s.workers[port].placement)
	}
	s.reports.set(report)
	s.usage.set(use)
	s.reportDue = s.now + reportInterval
}
