package nimbus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stormcell-io/stormcell/internal/checkpoint"
	"github.com/stormcell-io/stormcell/internal/cluster"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

func (n *Nimbus) keeping(ctx context.Context, name string) (cluster.Keeping, error) {
	return ask(ctx, n, func(s *cluster.State, _ time.Time) (cluster.Keeping, error) { return s.Keeping(name), nil })
}

// survey tells what a program that is submitted under a name would start from, or why it cannot start. It changes
// nothing.
func (n *Nimbus) survey(ctx context.Context, name string, r cluster.Reader, fresh bool) (*pb.SubmitResponse, error) {
	before, err := n.keeping(ctx, name)
	if err != nil {
		return nil, err
	}
	resp := new(pb.SubmitResponse)
	if r.Store == nil {
		if before.Store != nil {
			resp.Notes = append(resp.Notes, "this program keeps no state, and leaves alone any that is kept under its name: see `stormctl state list`")
		}
		return resp, nil
	}
	var found *pb.Checkpoint
	err = n.withState(ctx, name, r.Store, func(ctx context.Context, k kept) (err error) {
		found, err = k.readableBy(ctx, r)
		return err
	})
	_, unsuitable := errors.AsType[unreadable](err)
	switch {
	case errors.Is(err, errUnlinked) && fresh:
		return nil, fmt.Errorf("%w: empty that store yourself, or choose another name", err)
	case errors.Is(err, errUnlinked):
		resp.Notes = append(resp.Notes, err.Error()+": the workers resume from whatever they find there, and `stormctl state` and `update` cannot be used")
	case fresh && (unsuitable || errors.Is(err, checkpoint.ErrDamaged)):
	case err != nil:
		return nil, err
	case !fresh:
		resp.Resumed = found
	}
	if before.Store == nil || found != nil || cluster.SameStore(before.Store, r.Store) {
		return resp, nil
	}
	// Nimbus remembers one store for a name, so it would lose sight of what is in the earlier one.
	switch earlier := n.describeState(ctx, before); {
	case earlier.GetProblem() == "" && isEmpty(earlier):
	case earlier.GetCurrent() != nil && !fresh:
		return nil, fmt.Errorf("its state is in %s under other settings, and does not move between stores: submit it with the earlier topology.state.provider and its config, or start without that state with submit --fresh", storeTitle(before.Store))
	default:
		resp.Notes = append(resp.Notes, fmt.Sprintf("whatever %s holds of this name stays there, and is found again under the earlier topology.state.provider and its config", storeTitle(before.Store)))
	}
	return resp, nil
}

// startFresh sets a name's state aside, and returns the snapshot that holds it, if there was any.
func (n *Nimbus) startFresh(ctx context.Context, name string, where *pb.StoreRecord) (snapshot string, err error) {
	err = n.withState(ctx, name, where, func(ctx context.Context, k kept) error {
		if _, err := k.Current(ctx); errors.Is(err, checkpoint.ErrDamaged) {
			return k.Reset(ctx)
		}
		as, err := k.nextAutomatic(ctx, "fresh")
		if err != nil {
			return err
		}
		if saved, err := k.setAside(ctx, as, ""); err != nil {
			return err
		} else if saved {
			snapshot = as
		}
		return k.Reset(ctx)
	})
	return snapshot, err
}

// putBack undoes startFresh for a submission that has failed.
func (n *Nimbus) putBack(ctx context.Context, name string, where *pb.StoreRecord, snapshot string) {
	if n.withState(context.WithoutCancel(ctx), name, where, func(ctx context.Context, k kept) error { return k.Restore(ctx, snapshot) }) != nil {
		n.log.Warn("a submission failed, and the state that it set aside stays a snapshot", "topology", name, "snapshot", snapshot)
	}
}
