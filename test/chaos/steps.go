package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/stormcell-io/stormcell/client"
)

// A trial is one fault in progress.
type trial struct {
	*run
	before state
	roll   int // from the seed: it chooses among workers, etcd members and rebalances
	// repairs undo what the steps have done, and are called last first.
	repairs     []func() error
	victimIndex int
	note        string // for the report
}

func (t *trial) victim() client.Worker { return t.before.Workers[t.victimIndex] }

func (t *trial) later(repair func() error) { t.repairs = append(t.repairs, repair) }

func (t *trial) repair() error {
	repairs := t.repairs
	t.repairs = nil
	for _, repair := range slices.Backward(repairs) {
		if err := repair(); err != nil {
			return err
		}
	}
	return nil
}

// A step breaks something, or waits for what should follow.
type step func(context.Context, *trial) error

// A target chooses daemons.
type target func(*trial) []*daemon

func everyone(t *trial) []*daemon   { return t.daemons() }
func nodes(t *trial) []*daemon      { return t.nodes }
func nimbuses(t *trial) []*daemon   { return t.nimbuses }
func leader(t *trial) []*daemon     { return []*daemon{t.before.leader} }
func etcd(t *trial) []*daemon       { return t.etcds }
func etcdMember(t *trial) []*daemon { return t.etcds[t.roll%len(t.etcds):][:1] }

func standby(t *trial) []*daemon {
	return slices.DeleteFunc(slices.Clone(t.nimbuses), func(d *daemon) bool { return d == t.before.leader })
}

// supervisor is the victim's.
func supervisor(t *trial) []*daemon {
	return slices.DeleteFunc(slices.Clone(t.nodes), func(d *daemon) bool { return d.name != t.victim().Node })
}

func kill(whom target) step      { return stop(whom, syscall.SIGKILL) }
func terminate(whom target) step { return stop(whom, syscall.SIGTERM) }

func stop(whom target, sig syscall.Signal) step {
	return func(ctx context.Context, t *trial) error {
		for _, d := range whom(t) {
			if err := d.signal(sig); err != nil {
				return err
			}
			select {
			case <-d.exited:
			case <-time.After(patience):
				return fmt.Errorf("%s does not exit", d)
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			t.later(d.start)
		}
		return nil
	}
}

func freeze(whom target) step {
	return func(_ context.Context, t *trial) (err error) {
		for _, d := range whom(t) {
			err = errors.Join(err, d.signal(syscall.SIGSTOP))
			t.later(func() error { return d.signal(syscall.SIGCONT) })
		}
		return err
	}
}

// sever cuts one daemon's host off from others.
func sever(one, from target) step {
	return func(_ context.Context, t *trial) error {
		d := one(t)[0]
		mend, err := cut(d, slices.DeleteFunc(slices.Clone(from(t)), func(other *daemon) bool { return other == d }))
		t.later(mend)
		return err
	}
}

var (
	killWorker         = signalWorkers(theWorker, syscall.SIGKILL)
	freezeWorker       = signalWorkers(theWorker, syscall.SIGSTOP)
	killNodesWorkers   = signalWorkers(theNode, syscall.SIGKILL)
	freezeNodesWorkers = signalWorkers(theNode, syscall.SIGSTOP)
)

func signalWorkers(which toll, sig syscall.Signal) step {
	return func(_ context.Context, t *trial) error {
		for _, w := range t.before.Workers {
			if w.Index != t.victim().Index && (which != theNode || w.Node != t.victim().Node) {
				continue
			}
			// The handle stays with this process, even if its pid is reused.
			process, err := os.FindProcess(w.PID)
			if err == nil {
				err = process.Signal(sig)
			}
			if err != nil {
				return fmt.Errorf("worker %d: %w", w.Index, err)
			}
			t.later(func() error {
				_ = process.Signal(syscall.SIGCONT) // it may be dead
				return process.Release()
			})
		}
		return nil
	}
}

func drain(ctx context.Context, t *trial) error {
	node := t.victim().Node
	t.later(func() error { return t.admin.Undrain(ctx, node) })
	return t.admin.Drain(ctx, node, client.DrainOptions{Timeout: patience})
}

func rebalance(ctx context.Context, t *trial) error {
	return t.rebalance(ctx, t.workload.rebalance(t.roll))
}

func (r *run) rebalance(ctx context.Context, opts client.RebalanceOptions) error {
	opts.Wait, opts.StartTimeout = new(patience), patience
	now, left, err := r.admin.Rebalance(ctx, r.name, opts)
	switch {
	case err != nil:
		return err
	case len(left) > 0:
		return fmt.Errorf("the topology did not drain: %+v", left)
	case len(now.Workers) != opts.Workers:
		return fmt.Errorf("there are %d workers, not %d", len(now.Workers), opts.Workers)
	}
	for name, want := range opts.Executors {
		if got := now.Component(name).Executors; got != want {
			return fmt.Errorf("%s has %d executors, not %d", name, got, want)
		}
	}
	return nil
}

func wait(d time.Duration) step {
	return func(ctx context.Context, _ *trial) error { return sleep(ctx, d) }
}

// flowing requires new records to complete, again and again, for at least that long.
func flowing(d time.Duration) step {
	return func(ctx context.Context, t *trial) error {
		for began := time.Now(); time.Since(began) < d; {
			if err := t.awaitFlow(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}

// replaced waits until another process does the victim's work.
func replaced(ctx context.Context, t *trial) error {
	err := await(ctx, "the worker to be replaced", func(ctx context.Context) error {
		now, _, err := t.describe(ctx)
		if err == nil && slices.ContainsFunc(now.Workers, func(w client.Worker) bool { return w.PID == t.victim().PID }) {
			return errors.New("it is still in place")
		}
		return err
	})
	if err != nil {
		return err
	}
	return t.awaitFlow(ctx)
}

// noOrphans waits until the workers that have been replaced have exited.
func noOrphans(ctx context.Context, t *trial) error {
	return await(ctx, "replaced workers to exit", func(ctx context.Context) error {
		_, orphans, err := t.describe(ctx)
		return errors.Join(err, noneLeft(orphans))
	})
}

// led waits until some nimbus leads and hears of every worker.
func led(ctx context.Context, t *trial) error {
	return await(ctx, "a leader", func(ctx context.Context) error {
		_, _, err := t.describe(ctx)
		return err
	})
}
