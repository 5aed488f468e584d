package nimbus

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stormcell-io/stormcell/internal/checkpoint"
	"github.com/stormcell-io/stormcell/internal/cluster"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

const (
	// chorePatience is how long a topology stays stopped for a store that fails, before the change is given up.
	chorePatience = 20 * time.Second
	choreRetry    = 500 * time.Millisecond
)

func (o operatorService) GetSubmission(ctx context.Context, req *pb.GetTopologyRequest) (*pb.Submission, error) {
	return ask(ctx, o.Nimbus, func(s *cluster.State, _ time.Time) (*pb.Submission, error) { return s.Submission(req.GetName()) })
}

func (o operatorService) Update(ctx context.Context, req *pb.UpdateRequest) (*pb.SubmitResponse, error) {
	name := req.GetSubmission().GetName()
	unlock, err := o.names.lock(ctx, name)
	if err != nil {
		return nil, err
	}
	defer unlock()
	admitted, err := ask(ctx, o.Nimbus, func(s *cluster.State, now time.Time) (cluster.Admission, error) { return s.AdmitUpdate(req, now) })
	if err != nil || admitted.Repeated {
		return &pb.SubmitResponse{Summary: admitted.Summary}, err
	}
	resp, saveAs, err := o.surveyUpdate(ctx, name, admitted.Reader)
	if errors.Is(err, errUnlinked) {
		return nil, status.Errorf(codes.Aborted, "cannot update topology %q: %v, to check or to save: kill the topology and submit the new version, which resumes", name, err)
	} else if err != nil {
		return nil, stateStatus(err, "cannot update topology %q, which runs on as it was", name)
	}
	if resp.Summary = admitted.Summary; req.GetSubmission().GetDryRun() {
		return resp, nil
	}
	if err := o.secure(ctx, "update", req.GetSubmission(), admitted); err != nil {
		return nil, err
	}
	resp.Summary, err = ask(ctx, o.Nimbus, func(s *cluster.State, now time.Time) (*pb.TopologySummary, error) { return s.Update(req, saveAs, now) })
	return resp, err
}

// surveyUpdate is survey for a new version of a live topology. It also names the snapshot to save.
func (n *Nimbus) surveyUpdate(ctx context.Context, name string, next cluster.Reader) (resp *pb.SubmitResponse, saveAs string, err error) {
	now, err := n.keeping(ctx, name)
	if err != nil {
		return nil, "", err
	}
	resp, where := new(pb.SubmitResponse), next.Store
	if now.User != nil {
		where = now.User.Store
	} else if where != nil {
		resp, err = n.survey(ctx, name, next, false)
	}
	if err != nil || where == nil {
		return resp, "", err
	}
	err = n.withState(ctx, name, where, func(ctx context.Context, k kept) (err error) {
		if _, err = k.readableBy(ctx, next); err == nil {
			saveAs, err = k.nextAutomatic(ctx, "update")
		}
		return err
	})
	return resp, saveAs, err
}

// doChore works on the state of a topology whose workers have been stopped, and then lets the next ones start.
func (n *Nimbus) doChore(l *leader, c cluster.Chore) {
	unlock, err := n.names.lock(l.ctx, c.Name)
	if err != nil {
		return
	}
	defer unlock()
	var saved bool
	_, err = backoff.Retry(l.ctx, func() (none struct{}, err error) {
		due := false
		if err := l.update(func(s *cluster.State, _ time.Time) error { due = s.Due(c); return nil }); !due {
			return none, backoff.Permanent(err)
		}
		err = n.withState(l.ctx, c.Name, c.Store, func(ctx context.Context, k kept) (err error) {
			saved, err = k.do(ctx, c)
			return err
		})
		if isFinal(err) {
			err = backoff.Permanent(err)
		}
		return none, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(choreRetry)), backoff.WithMaxElapsedTime(chorePatience))
	if c.Undo {
		saved = c.SaveAs != ""
	}
	_ = l.update(func(s *cluster.State, _ time.Time) error { s.ChoreDone(c, saved, err); return nil }) // else the next leader does it again
}

func isFinal(err error) bool {
	_, unsuitable := errors.AsType[unreadable](err)
	return unsuitable || errors.Is(err, checkpoint.ErrDamaged) || errors.Is(err, checkpoint.ErrRefused) || errors.Is(err, checkpoint.ErrNoSnapshot)
}

// do reports whether the chore's snapshot has been saved.
func (k kept) do(ctx context.Context, c cluster.Chore) (saved bool, err error) {
	if c.Restore != "" {
		return k.restore(ctx, c.Restore, c.SaveAs)
	}
	// A worker on a node that is out of touch may still be running. From here on it cannot commit.
	m, err := k.Fence(ctx, 0)
	if err == nil {
		err = check(m, c.Next)
	}
	switch {
	case err == nil && !c.Undo:
		return k.setAside(ctx, c.SaveAs, "")
	// What a failed version committed unseen stays if it can, since sinks may have acted on it.
	case !c.Undo || !isFinal(err):
		return false, err
	case c.SaveAs == "":
		return false, k.Reset(ctx)
	}
	return true, k.Restore(ctx, c.SaveAs)
}
