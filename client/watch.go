package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

const (
	defaultTimeout = 2 * time.Minute // for workers to start or move
	outageLimit    = time.Minute     // for a nimbus to come back during a wait
	pollInterval   = 100 * time.Millisecond
)

// Watch calls done with the topology, at once and after each change, until it returns true. It follows a change of
// leader. It returns the last topology that it saw, also with an error, which is [ErrNotFound] once that is removed.
func (c *Client) Watch(ctx context.Context, name string, done func(*Topology) bool) (*Topology, error) {
	return c.watch(ctx, name, "", done)
}

// watch is Watch for the topology with that id, if one is given: a later one of the same name is not it.
func (c *Client) watch(ctx context.Context, name, id string, done func(*Topology) bool) (last *Topology, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for reached := time.Now(); ; {
		var stream pb.NimbusService_WatchTopologyClient
		stream, err = c.nimbus.WatchTopology(ctx, &pb.GetTopologyRequest{Name: name})
		for connected := false; err == nil; connected = true {
			var update *pb.Topology
			if update, err = stream.Recv(); connected || err == nil {
				reached = time.Now()
			}
			if err != nil {
				break
			}
			if id = cmp.Or(id, update.GetSummary().GetId()); id != update.GetSummary().GetId() {
				return last, failf(ErrNotFound, "topology %q was removed, and another has its name", name)
			}
			if last = topologyOf(update); done(last) {
				return last, nil
			}
		}
		// With no id nimbus has never answered, and the caller should hear of that at once.
		if err = fromRPC(err); !errors.Is(err, ErrUnreachable) || id == "" || time.Since(reached) > outageLimit {
			return last, err
		}
		if err := pause(ctx); err != nil {
			return last, err
		}
	}
}

func pause(ctx context.Context) error {
	select {
	case <-time.After(pollInterval):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Wait returns once the topology has used up its bounded input. It fails with [ErrNotRunning] if the topology halts or
// is killed first.
func (c *Client) Wait(ctx context.Context, name string) (*Topology, error) {
	t, err := c.Watch(ctx, name, func(t *Topology) bool {
		onTrial := t.Change != nil && (t.Change.Stage == OnTrial || t.Change.Stage == Undoing) // the old version may yet finish
		return t.Status == Killed || !onTrial && (t.Status == Finished || t.halted())
	})
	switch {
	case t != nil && errors.Is(err, ErrNotFound), err == nil && t.Status == Killed:
		return t, failf(ErrNotRunning, "topology %q was killed before it finished", name)
	case err == nil && t.halted():
		return t, failf(ErrNotRunning, "topology %q has halted:%s", name, t.diagnosis())
	}
	return t, err
}

// awaitRunning waits until every worker of a topology runs. It fails with ErrNotRunning if one keeps exiting, or if
// the time runs out.
func (c *Client) awaitRunning(ctx context.Context, s Summary, timeout time.Duration) (*Topology, error) {
	timeout = cmp.Or(timeout, defaultTimeout)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	t, err := c.watch(limited, s.Name, s.ID, func(t *Topology) bool {
		return t.Status == Killed || t.halted() || t.running() || slices.ContainsFunc(t.Workers, Worker.keepsExiting)
	})
	switch {
	case errors.Is(err, ErrNotFound), err == nil && t.Status == Killed:
		return t, failf(ErrWrongStatus, "topology %q was killed before it ran", s.Name)
	case t != nil && errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		return t, failf(ErrNotRunning, "topology %q did not start within %v:%s", s.Name, timeout, t.diagnosis())
	case err == nil && (!t.running() || t.Checkpoints != nil && t.Checkpoints.Halted != ""):
		return t, failf(ErrNotRunning, "topology %q could not start:%s", s.Name, t.diagnosis())
	}
	return t, err
}

func (t *Topology) running() bool {
	return len(t.Workers) > 0 && !slices.ContainsFunc(t.Workers, func(w Worker) bool { return !w.running() })
}

func (t *Topology) halted() bool {
	return t.Checkpoints != nil && t.Checkpoints.Halted != "" || slices.ContainsFunc(t.Components, func(c Component) bool { return len(c.Halts) > 0 })
}

func (w Worker) running() bool {
	return w.State == WorkerRunning || w.State == WorkerFinished || w.State == WorkerDrained
}

// keepsExiting reports a second exit. The first may be chance.
func (w Worker) keepsExiting() bool {
	return w.LastExit != nil && !w.running() && (w.Restarts > 1 || w.Restarts == 1 && w.State == WorkerBackoff)
}

// diagnosis says what is wrong with a topology, as indented lines that each begin with a line break.
func (t *Topology) diagnosis() string {
	lines := slices.Clone(t.Problems)
	if c := t.Checkpoints; c != nil && c.Halted != "" {
		lines = append(lines, "halted: "+c.Halted)
	} else if c != nil && c.Waiting != "" {
		lines = append(lines, "its next commit waits for "+c.Waiting)
	}
	for _, c := range t.Components {
		if len(c.Halts) > 0 {
			lines = append(lines, fmt.Sprintf("%q halted: %s", c.Name, c.Halts[0]))
		} else if len(c.Errors) > 0 {
			lines = append(lines, fmt.Sprintf("%q failed: %s", c.Name, c.Errors[0].Message))
		}
	}
	// When one worker exits the others only wait for it, or exit for the same cause.
	if i := slices.IndexFunc(t.Workers, func(w Worker) bool { return w.LastExit != nil && !w.running() }); i >= 0 {
		w := t.Workers[i]
		lines = append(lines, fmt.Sprintf("worker %d on %s, port %d, ended: %s%s", w.Index, w.Node, w.Port, w.LastExit.Reason, indent(w.LastExit.Output)))
		return indent(strings.Join(lines, "\n"))
	}
	for _, w := range t.Workers {
		switch {
		case w.running() || w.State == WorkerUnplaced:
		case len(w.MissingPeers) > 0:
			lines = append(lines, fmt.Sprintf("worker %d on %s, port %d, has no connection to workers %v", w.Index, w.Node, w.Port, w.MissingPeers))
		default:
			lines = append(lines, fmt.Sprintf("worker %d on %s, port %d, is still %s", w.Index, w.Node, w.Port, w.State))
		}
	}
	return indent(strings.Join(lines, "\n"))
}

// indent sets text off below the line that it is appended to.
func indent(text string) string {
	if text = strings.TrimSpace(text); text == "" {
		return ""
	}
	return strings.ReplaceAll("\n"+text, "\n", "\n  ")
}
