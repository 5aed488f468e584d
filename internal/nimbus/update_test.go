package nimbus

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/stormcell-io/stormcell/internal/checkpoint"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
	"github.com/stormcell-io/stormcell/storm/store"
)

// stateful is wc with epochs, in which its bolt saves something.
func stateful() *pb.SubmitRequest {
	req := request("wc", 2)
	req.Graph.Epochs, req.Graph.Components[0].Prepares = true, true
	return req
}

func (o operator) runStateful() {
	o.t.Helper()
	o.upload(programOf("wc"))
	got(o.Submit(o.t.Context(), stateful()))(o.t)
	o.await("wc", isRunning)
}

func (o operator) state(name string) *pb.KeptState {
	o.t.Helper()
	return got(o.ListStates(o.t.Context(), &pb.ListStatesRequest{Name: name}))(o.t).GetStates()[0]
}

func (o operator) kill(name string) {
	o.t.Helper()
	got(o.Kill(o.t.Context(), &pb.KillRequest{Name: name}))(o.t)
	eventually(o.t, name+" is gone", func() bool { return errorOf(o.GetTopology(o.t.Context(), &pb.GetTopologyRequest{Name: name})) != nil })
}

func (o operator) update(req *pb.SubmitRequest) {
	o.t.Helper()
	version := got(o.GetSubmission(o.t.Context(), &pb.GetTopologyRequest{Name: req.GetName()}))(o.t).GetVersion()
	got(o.Update(o.t.Context(), &pb.UpdateRequest{Submission: req, Version: version}))(o.t)
}

func at(stage pb.ChangeStage) func(*pb.Topology) bool {
	return func(t *pb.Topology) bool { return t.GetChange().GetStage() == stage && isRunning(t) }
}

func TestTheNextLeaderUndoesAnUpdate(t *testing.T) {
	t.Parallel()
	_, a, b := pair(t)
	op, n1 := operate(t, a, b), supervise(t, a.JoinToken(), "n1", 2, a, b)
	op.runStateful()
	log := checkpoint.Open(storeOf(t, a, b))
	advance(t, log, "old")
	next := stateful()
	next.Program.Digest, next.Graph.Components[1].Prepares = digestOf("new"), true
	op.upload("new")
	op.update(next)
	op.await("wc", at(pb.ChangeStage_CHANGE_STAGE_TRIAL))

	t.Log("unseen, the new version commits what the old could not read")
	m := prepare(t, log, got(log.Fence(t.Context(), 0))(t), "new")
	m.Parts = append(m.Parts, &pb.Part{Component: "lines", Inline: []byte("position")})
	must(t, log.Commit(t.Context(), m))
	must(t, a.Close())
	must(t, os.RemoveAll(a.cfg.LocalDir))
	op = operate(t, b)
	op.await("wc", at(pb.ChangeStage_CHANGE_STAGE_TRIAL))
	n1.crash(next.GetProgram().GetDigest())

	change := op.await("wc", at(pb.ChangeStage_CHANGE_STAGE_UNDONE)).GetChange()
	if !strings.Contains(change.GetFailure(), "kept exiting") || change.GetSaved() != "before-update-1" {
		t.Errorf("the outcome is %v", change)
	}
	wantState(t, log, "old")
	digest := n1.assigned().GetTopologies()[0].GetProgram().GetDigest()
	if program := got(download(t.Context(), n1.conn, digest))(t); program != programOf("wc") {
		t.Errorf("it runs %q", program)
	}
}

func TestFreshStartThatFailsLeavesTheState(t *testing.T) {
	t.Parallel()
	m, ctx := startLeading(t, settings(t)), t.Context()
	op := operate(t, m)
	supervise(t, m.JoinToken(), "n1", 2, m)
	op.runStateful()
	advance(t, checkpoint.Open(storeOf(t, m)), "precious")
	op.kill("wc")
	req := stateful()
	req.Fresh, req.Program.Digest = true, digestOf("never uploaded")
	wantStatus(t, errorOf(op.Submit(ctx, req)), codes.FailedPrecondition, "upload it")
	if resumed := got(op.Submit(ctx, stateful()))(t).GetResumed(); resumed.GetBytes() != uint64(len("precious")) {
		t.Errorf("it resumes from %v", resumed)
	}
	op.kill("wc")

	t.Log("damaged state stops a submit, and gives way to a fresh one")
	for _, path := range m.copies(t) {
		must(t, os.Remove(path))
	}
	wantStatus(t, errorOf(op.Submit(ctx, stateful())), codes.Aborted, "--fresh")
	req.Program = stateful().GetProgram()
	got(op.Submit(ctx, req))(t)
	wantState(t, checkpoint.Open(storeOf(t, m)), "")
}

// stalling is a store that does not answer while it is told so, and then fails in words that hold its password.
type stalling struct {
	store.Store
	stalled atomic.Pointer[chan struct{}]
	waiting chan struct{}
}

func (s *stalling) Root(ctx context.Context) ([]byte, error) {
	if until := s.stalled.Load(); until != nil {
		s.waiting <- struct{}{}
		<-*until
		return nil, errors.New("hunter2 was not accepted")
	}
	return s.Store.Root(ctx)
}

func TestAStalledStoreHoldsUpNothingElse(t *testing.T) {
	t.Parallel()
	s, ctx := &stalling{Store: checkpoint.Memory(), waiting: make(chan struct{})}, t.Context()
	m := startLeading(t, settings(t), store.Provider{Names: []string{"slow"}, Open: func(string, []byte) (store.Store, error) { return s, nil }})
	op := operate(t, m)
	supervise(t, m.JoinToken(), "n1", 3, m)
	req := stateful()
	req.Config["topology.state.provider"], req.Config["topology.state.provider.config"] = `"slow"`, `{"password": "hunter2"}`
	until, submitted := make(chan struct{}), make(chan error, 1)
	s.stalled.Store(&until)
	go func() { submitted <- errorOf(op.Submit(ctx, req)) }()
	<-s.waiting
	op.run("other", 1)
	close(until)
	wantStatus(t, <-submitted, codes.Aborted, "[hidden] was not accepted")
}
