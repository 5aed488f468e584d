package nimbus

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stormcell-io/stormcell/internal/checkpoint"
	"github.com/stormcell-io/stormcell/internal/cluster"
	"github.com/stormcell-io/stormcell/internal/graph"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// listedAtOnce bounds the stores that a listing has open.
const listedAtOnce = 16

func errNoState(name string) error {
	return status.Errorf(codes.NotFound, "no state is kept under the name %.128q: see what there is with `stormctl state list`", name)
}

func (o operatorService) ListStates(ctx context.Context, req *pb.ListStatesRequest) (*pb.ListStatesResponse, error) {
	all, err := ask(ctx, o.Nimbus, func(s *cluster.State, _ time.Time) (all []cluster.Keeping, _ error) {
		for _, name := range s.KeptNames() {
			if req.GetName() == "" || req.GetName() == name {
				all = append(all, s.Keeping(name))
			}
		}
		return all, nil
	})
	if err != nil {
		return nil, err
	}
	states := make([]*pb.KeptState, len(all))
	var reading errgroup.Group
	reading.SetLimit(listedAtOnce)
	for i, k := range all {
		reading.Go(func() error { states[i] = o.describeState(ctx, k); return nil })
	}
	_ = reading.Wait() // each state has its own problem
	resp := new(pb.ListStatesResponse)
	for _, s := range states {
		if s.GetLive() || s.GetProblem() != "" || !isEmpty(s) {
			resp.States = append(resp.States, s)
		}
	}
	if req.GetName() != "" && len(resp.GetStates()) == 0 {
		return nil, errNoState(req.GetName())
	}
	return resp, nil
}

func isEmpty(s *pb.KeptState) bool { return s.GetCurrent() == nil && len(s.GetSnapshots()) == 0 }

func (n *Nimbus) describeState(ctx context.Context, keeping cluster.Keeping) *pb.KeptState {
	s := &pb.KeptState{Name: keeping.Name, Provider: keeping.Store.GetProvider(), Live: keeping.User != nil}
	if err := n.withState(ctx, keeping.Name, keeping.Store, func(ctx context.Context, k kept) error {
		m, currentErr := k.Current(ctx)
		if s.Current = summarize(m); currentErr != nil && !errors.Is(currentErr, checkpoint.ErrDamaged) && !errors.Is(currentErr, errNoCopy) {
			return currentErr
		}
		snapshots, err := k.Snapshots(ctx)
		for _, snapshot := range snapshots {
			s.Snapshots = append(s.Snapshots, summarizeSnapshot(snapshot.Name, snapshot.Manifest))
		}
		if currentErr != nil {
			return currentErr
		}
		return err
	}); err != nil {
		s.Problem = status.Convert(err).Message()
	}
	return s
}

func summarizeSnapshot(name string, m *pb.Manifest) *pb.Checkpoint {
	return &pb.Checkpoint{Snapshot: name, Epoch: m.GetEpoch(), Committed: m.GetCommitted(), Bytes: checkpoint.Size(m), Finished: m.GetFinished()}
}

// holding runs work while nothing else is submitted under a name or done to its state, if that has any.
func (n *Nimbus) holding(ctx context.Context, name string, work func(cluster.Keeping) error) error {
	unlock, err := n.names.lock(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	keeping, err := n.keeping(ctx, name)
	if err != nil {
		return err
	} else if keeping.Store == nil {
		return errNoState(name)
	}
	return work(keeping)
}

func checkSnapshotName(name string) error {
	if err := graph.CheckName("snapshot", name); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	return nil
}

func (o operatorService) SaveSnapshot(ctx context.Context, req *pb.SnapshotRequest) (saved *pb.Checkpoint, err error) {
	name, snapshot := req.GetName(), req.GetSnapshot()
	if err := checkSnapshotName(snapshot); err != nil {
		return nil, err
	}
	if automaticName.MatchString(snapshot) {
		return nil, status.Errorf(codes.InvalidArgument, "names like %q are for automatic snapshots, which are dropped in time: choose another", snapshot)
	}
	err = o.holding(ctx, name, func(keeping cluster.Keeping) error {
		return o.withState(ctx, name, keeping.Store, func(ctx context.Context, k kept) error {
			m, err := k.Current(ctx)
			if err != nil {
				return err
			} else if summarize(m) == nil {
				return status.Errorf(codes.FailedPrecondition, "topology %q has committed no state to save: try again after its first checkpoint", name)
			}
			if err := k.Save(ctx, snapshot); err != nil {
				return err
			}
			m, err = k.snapshot(ctx, snapshot)
			saved = summarizeSnapshot(snapshot, m)
			return err
		})
	})
	return saved, stateStatus(err, "the state of %q", name)
}

func (o operatorService) RestoreSnapshot(ctx context.Context, req *pb.RestoreSnapshotRequest) (*pb.RestoreSnapshotResponse, error) {
	name, snapshot, resp := req.GetName(), req.GetSnapshot(), new(pb.RestoreSnapshotResponse)
	if err := checkSnapshotName(snapshot); err != nil {
		return nil, err
	}
	err := o.holding(ctx, name, func(keeping cluster.Keeping) error {
		return o.withState(ctx, name, keeping.Store, func(ctx context.Context, k kept) error {
			m, err := k.snapshot(ctx, snapshot)
			if err != nil {
				return err
			}
			saveAs, err := k.nextAutomatic(ctx, "restore")
			if err != nil {
				return err
			}
			if keeping.User == nil && !keeping.Changing {
				saved, err := k.restore(ctx, snapshot, saveAs)
				if saved {
					resp.Saved = saveAs
				}
				return err
			}
			if !keeping.Changing && check(m, *keeping.User) != nil {
				return status.Errorf(codes.Aborted, "the live topology %q could not read snapshot %q: kill it, restore, and submit the version that wrote it (%v)", name, snapshot, check(m, *keeping.User))
			}
			resp.Summary, err = ask(ctx, o.Nimbus, func(s *cluster.State, now time.Time) (*pb.TopologySummary, error) { return s.Restore(req, saveAs, now) })
			return err
		})
	})
	return resp, stateStatus(err, "cannot restore the state of %q", name)
}

func (o operatorService) RemoveSnapshot(ctx context.Context, req *pb.SnapshotRequest) (*pb.RemoveResponse, error) {
	name := req.GetName()
	err := o.holding(ctx, name, func(keeping cluster.Keeping) error {
		if keeping.Changing {
			return status.Errorf(codes.FailedPrecondition, "topology %q is being updated or restored, and may need its snapshots: wait for that to end", name)
		}
		return o.withState(ctx, name, keeping.Store, func(ctx context.Context, k kept) error {
			if err := k.Forget(ctx, req.GetSnapshot()); err != nil {
				return err
			}
			return unless(k.Collect(ctx), checkpoint.ErrDamaged) // another snapshot's damage only delays the freeing
		})
	})
	return &pb.RemoveResponse{}, stateStatus(err, "cannot remove a snapshot of %q", name)
}

func (o operatorService) RemoveState(ctx context.Context, req *pb.RemoveStateRequest) (*pb.RemoveResponse, error) {
	name := req.GetName()
	err := o.holding(ctx, name, func(keeping cluster.Keeping) error {
		switch {
		case keeping.User != nil || keeping.Changing:
			return status.Errorf(codes.FailedPrecondition, "topology %q is alive and uses its state: kill it first", name)
		case req.GetForget() && keeping.Store.GetProvider() == "":
			return status.Errorf(codes.InvalidArgument, "the state of %q is in the cluster's own store, where nobody else could remove it: leave out --forget", name)
		case !req.GetForget():
			err := o.withState(ctx, name, keeping.Store, func(ctx context.Context, k kept) error { return k.Destroy(ctx) })
			if err != nil && keeping.Store.GetProvider() != "" {
				return status.Errorf(codes.Aborted, "cannot remove the state of %q: %v: with --forget, nimbus forgets the store and leaves it as it is", name, err)
			} else if err != nil {
				return err
			}
		}
		_, err := ask(ctx, o.Nimbus, func(s *cluster.State, _ time.Time) (none struct{}, _ error) { s.ForgetStore(name); return none, nil })
		return err
	})
	return &pb.RemoveResponse{}, stateStatus(err, "cannot remove the state of %q", name)
}
