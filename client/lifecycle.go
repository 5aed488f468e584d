package client

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stormcell-io/stormcell/internal/config"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// Activate lets a topology's spouts run.
func (c *Client) Activate(ctx context.Context, name string) error {
	_, err := c.nimbus.Activate(ctx, &pb.ActivateRequest{Name: name})
	return fromRPC(err)
}

// Deactivate pauses a topology's spouts. Tuples in flight, acks and ticks go on.
func (c *Client) Deactivate(ctx context.Context, name string) error {
	_, err := c.nimbus.Deactivate(ctx, &pb.DeactivateRequest{Name: name})
	return fromRPC(err)
}

// KillOptions adjust [Client.Kill].
type KillOptions struct {
	// Wait is the longest time that tuples in flight get to drain. Nil means the topology's message timeout.
	Wait *time.Duration
	// NoWait returns as soon as nimbus has recorded the request.
	NoWait bool
}

// Leftovers holds, by component, what was last seen in flight when the wait for a topology to drain ran out. It is
// empty if the topology drained.
type Leftovers map[string]InFlight

// Kill stops a topology's spouts, lets it drain and removes it.
func (c *Client) Kill(ctx context.Context, name string, opts KillOptions) (Leftovers, error) {
	request := func() (*pb.TopologySummary, error) {
		return c.nimbus.Kill(ctx, &pb.KillRequest{Name: name, Wait: durationOrNil(opts.Wait)})
	}
	if opts.NoWait {
		_, err := request()
		return nil, fromRPC(err)
	}
	d := drain{wait: opts.Wait}
	err := c.followDrain(ctx, name, &d, request, func(*Topology) bool { return false })
	if d.requested && errors.Is(err, ErrNotFound) {
		return d.leftovers(), nil
	}
	return nil, err
}

// RebalanceOptions adjust [Client.Rebalance]. The zero value spreads the topology afresh over the present nodes.
type RebalanceOptions struct {
	// Workers is the new number of workers. Zero keeps the number.
	Workers int
	// Executors holds new numbers of executors, by component.
	Executors map[string]int
	// Wait is the longest time that tuples in flight get to drain. Nil means the topology's message timeout.
	Wait *time.Duration
	// NoWait returns as soon as nimbus has recorded the request.
	NoWait bool
	// StartTimeout is how long the new workers may take to run. Zero means two minutes.
	StartTimeout time.Duration
}

// Rebalance lets a topology drain, replaces its workers, and returns it once the new ones run.
func (c *Client) Rebalance(ctx context.Context, name string, opts RebalanceOptions) (*Topology, Leftovers, error) {
	if opts.Workers < 0 || opts.Workers > math.MaxInt32 {
		return nil, nil, failf(ErrInvalid, "a topology cannot have %d workers: ask for 1 or more", opts.Workers)
	}
	req := &pb.RebalanceRequest{Name: name, Wait: durationOrNil(opts.Wait), Workers: uint32(opts.Workers), Executors: map[string]uint32{}}
	for component, n := range opts.Executors {
		if n < 1 || n > math.MaxInt32 {
			return nil, nil, failf(ErrInvalid, "component %q cannot have %d executors: ask for 1 or more", component, n)
		}
		req.Executors[component] = uint32(n)
	}
	request := func() (*pb.TopologySummary, error) { return c.nimbus.Rebalance(ctx, req) }
	if opts.NoWait {
		if _, err := request(); err != nil {
			return nil, nil, fromRPC(err)
		}
		t, err := c.Describe(ctx, name)
		return t, nil, err
	}

	d := drain{wait: opts.Wait}
	over := func(t *Topology) bool { return t.Status == Killed || t.Generation > d.last.Generation }
	if err := c.followDrain(ctx, name, &d, request, over); err != nil {
		return nil, nil, err
	}
	left := d.leftovers()
	t, err := c.awaitRunning(ctx, d.last.Summary, opts.StartTimeout)
	if err == nil && !opts.appliedTo(t) {
		err = failf(ErrNoRoom, "topology %q was restarted as it was, since the room for it had gone:%s", name, indent(strings.Join(t.Problems, "\n")))
	}
	return t, left, err
}

func (o RebalanceOptions) appliedTo(t *Topology) bool {
	for name, n := range o.Executors {
		if c := t.Component(name); c != nil && c.Executors != n {
			return false
		}
	}
	return o.Workers == 0 || o.Workers == t.RequestedWorkers
}

func durationOrNil(d *time.Duration) *durationpb.Duration {
	if d == nil {
		return nil
	}
	return durationpb.New(*d)
}

// A drain is the time that a kill or a rebalance gives the old workers.
type drain struct {
	wait      *time.Duration
	began     time.Time
	requested bool
	last      *Topology // the last sight of the old workers
}

// followDrain makes a request and watches the topology until over says so. The watch starts first, or a short drain
// could end unseen.
func (c *Client) followDrain(ctx context.Context, name string, d *drain, request func() (*pb.TopologySummary, error), over func(*Topology) bool) error {
	var refusal error
	_, err := c.Watch(ctx, name, func(t *Topology) bool {
		if !d.requested {
			d.began, d.last = time.Now(), t
			_, refusal = request()
			d.requested = refusal == nil
			return !d.requested
		}
		if over(t) {
			return true
		}
		if t.reporting() {
			d.last = t
		}
		return false
	})
	switch {
	case refusal != nil:
		return fromRPC(refusal)
	case d.requested && err != nil && !errors.Is(err, ErrNotFound):
		return fmt.Errorf("nimbus has recorded the request and will carry it out, but the wait for that ended: %w", err)
	}
	return err
}

// reporting is false once the workers are being stopped, and their counters go with them.
func (t *Topology) reporting() bool {
	for _, w := range t.Workers {
		if w.State == WorkerStopping {
			return false
		}
	}
	return t.NumWorkers > 0
}

func (d *drain) leftovers() Leftovers {
	if d.wait == nil {
		values := config.Values{}
		for key, text := range d.last.Config {
			values[key] = string(text)
		}
		settings, _ := config.ParseTopology(values) // Nimbus has checked them.
		d.wait = &settings.MessageTimeout
	}
	// Only a drained topology ends its wait early, however old the last counters are.
	if time.Since(d.began) < *d.wait {
		return nil
	}
	left := Leftovers{}
	for _, c := range d.last.Components {
		if c.InFlight != (InFlight{}) {
			left[c.Name] = c.InFlight
		}
	}
	return left
}
