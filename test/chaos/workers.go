package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stormcell-io/stormcell/client"
	"github.com/stormcell-io/stormcell/internal/supervisor/proc"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// worker is a process as the kernel lists it, whatever the daemons believe.
type worker struct {
	node             string
	port, index, pid int
	kill             func()
}

func (w worker) String() string {
	return fmt.Sprintf("worker %d (pid %d on %s:%d)", w.index, w.pid, w.node, w.port)
}

// workers lists the processes that this cluster's supervisors have started.
func (c *cluster) workers() (workers []worker, err error) {
	root := c.dir + string(filepath.Separator)
	entries, err := proc.Find(pb.WorkerEnv, root)
	for _, e := range entries {
		// The mark is NODE/.../PORT-GENERATION-INDEX-PLACEMENT/spec.
		w := worker{pid: e.Pid, kill: e.Kill}
		w.node, _, _ = strings.Cut(strings.TrimPrefix(e.Mark, root), string(filepath.Separator))
		if _, err := fmt.Sscanf(filepath.Base(filepath.Dir(e.Mark)), "%d-%d-%d", &w.port, new(int), &w.index); err != nil {
			return nil, fmt.Errorf("cannot tell a worker from its spec's path, %s: %w", e.Mark, err)
		}
		workers = append(workers, w)
	}
	return workers, err
}

// watchForDoubles returns when a node runs a worker twice, or with nil when ctx ends.
func (c *cluster) watchForDoubles(ctx context.Context) error {
	for sleep(ctx, 50*time.Millisecond) == nil {
		workers, err := c.workers()
		if err == nil {
			err = noDoubles(workers)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func noDoubles(workers []worker) error {
	for i, a := range workers {
		for _, b := range workers[:i] {
			if a.node == b.node && (a.index == b.index || a.port == b.port) {
				return fmt.Errorf("%s runs both %v and %v", a.node, a, b)
			}
		}
	}
	return nil
}

func noneLeft(workers []worker) error {
	if len(workers) > 0 {
		return fmt.Errorf("these are left: %v", workers)
	}
	return nil
}

// running requires every worker of a topology to be alive and connected, and returns the other live ones.
func running(t *client.Topology, alive []worker) (orphans []worker, err error) {
	if t.Status != client.Active || len(t.Workers) != t.RequestedWorkers {
		return nil, fmt.Errorf("the topology is %s with %d of %d workers: %v", t.Status, len(t.Workers), t.RequestedWorkers, t.Problems)
	}
	orphans = slices.Clone(alive)
	for _, w := range t.Workers {
		i := slices.IndexFunc(orphans, func(o worker) bool { return o.pid == w.PID })
		if i < 0 || w.State != client.WorkerRunning || len(w.MissingPeers) > 0 {
			return nil, fmt.Errorf("worker %d on %s is %s, with pid %d (alive: %t) and no connection to %v", w.Index, w.Node, w.State, w.PID, i >= 0, w.MissingPeers)
		}
		orphans = slices.Delete(orphans, i, i+1)
	}
	return orphans, nil
}

// A toll says which workers a fault must replace. It must leave the others' processes alone.
type toll int

const (
	noWorker   toll = iota
	theWorker       // the victim, which restarts in its slot
	theNode         // those on the victim's node, which move
	allWorkers      // in a new generation
)

func (t toll) check(before, after *client.Topology, victim client.Worker) error {
	if renewed := after.Generation != before.Generation; renewed != (t == allWorkers) {
		return fmt.Errorf("the generation was %d and is %d", before.Generation, after.Generation)
	}
	for i, was := range before.Workers[:min(len(before.Workers), len(after.Workers))] {
		now := after.Workers[i]
		restarted, moved := now.PID != was.PID, now.Node != was.Node || now.Port != was.Port
		var ok bool
		switch {
		case t == allWorkers:
			ok = restarted
		case t == theNode && was.Node == victim.Node:
			ok = restarted && now.Node != was.Node
		case t == theWorker && i == victim.Index:
			ok = restarted && !moved
		default:
			ok = !restarted && !moved
		}
		if !ok {
			return fmt.Errorf("worker %d was pid %d on %s:%d, and is pid %d on %s:%d", i, was.PID, was.Node, was.Port, now.PID, now.Node, now.Port)
		}
	}
	return nil
}
