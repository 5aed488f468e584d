package supervisor

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/stormcell-io/stormcell/internal/stormyaml"
	"github.com/stormcell-io/stormcell/internal/supervisor/proc"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// processes lists the workers that were started from this home, and their descendants, the oldest first.
func (h home) processes() ([]proc.Entry, error) {
	return proc.Find(pb.WorkerEnv, h.workers()+string(filepath.Separator))
}

// adopt returns the workers that an earlier supervisor left running, and kills what is left of those that have died.
func (h home) adopt() (map[placement]*proc.Process, error) {
	entries, err := h.processes()
	if err != nil {
		return nil, err
	}
	adopted := map[placement]*proc.Process{}
	taken := map[uint32]bool{}
	for _, e := range entries {
		// Descendants inherit the mark, and may lead sessions of their own.
		p, ok := h.parseSpecPath(e.Mark)
		if ok && e.Pid == e.Session && e.Program == h.worker(p, programName) && !taken[p.port] {
			if process, err := e.Adopt(); err == nil {
				adopted[p], taken[p.port] = process, true
			}
		}
	}
	h.killStrays(entries, func(p placement) bool { return adopted[p] != nil })
	return adopted, nil
}

// killStrays kills the processes whose workers are not in use. They escaped their worker's process group, or
// outlived it while no supervisor watched.
func (h home) killStrays(entries []proc.Entry, inUse func(placement) bool) {
	for _, e := range entries {
		if p, ok := h.parseSpecPath(e.Mark); ok && !inUse(p) {
			e.Kill()
		}
	}
}

// stop ends these workers, and then whatever else was started from this home.
func (h home) stop(ctx context.Context, workers map[placement]*proc.Process, grace time.Duration, log *slog.Logger) error {
	errs := make(chan error, len(workers))
	var stopping sync.WaitGroup
	for p, process := range workers {
		stopping.Go(func() {
			if err := process.Stop(ctx, grace); err != nil {
				errs <- err
				return
			}
			log.Info("stopped a worker", "topology", p.topology, "port", p.port, "pid", process.Pid)
		})
	}
	stopping.Wait()
	close(errs)
	entries, err := h.processes()
	h.killStrays(entries, func(placement) bool { return false })
	for stopErr := range errs {
		err = errors.Join(err, stopErr)
	}
	return err
}

// StopWorkers stops the workers of a node whose supervisor is not running. It needs neither nimbus nor credentials.
func StopWorkers(ctx context.Context, cluster *stormyaml.Cluster, log *slog.Logger) error {
	h, lock, err := claimHome(cluster)
	if errors.Is(err, errHomeInUse) {
		return errors.New("this node's supervisor is running, and would start its workers again: stop it first, or move them with `stormctl drain`")
	}
	if err != nil {
		return err
	}
	defer unlock(lock)
	workers, err := h.adopt()
	if err != nil {
		return err
	}
	if len(workers) == 0 {
		log.Info("no worker is running", "folder", h.root)
	}
	return h.stop(ctx, workers, cluster.Supervisor.ShutdownGrace, log)
}
