package client

import (
	"context"
	"crypto/rand"
	"time"

	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// Checkpoint sums up a commit of a topology's state.
type Checkpoint struct {
	// Snapshot is the name under which it is kept, if it is.
	Snapshot  string    `json:"snapshot,omitempty"`
	Epoch     uint64    `json:"epoch"`
	Committed time.Time `json:"committed,omitzero"`
	Bytes     uint64    `json:"bytes"`
	// Finished means that the bounded input had been used up.
	Finished bool `json:"finished"`
}

func checkpointOf(c *pb.Checkpoint) *Checkpoint {
	if c == nil {
		return nil
	}
	return &Checkpoint{Snapshot: c.GetSnapshot(), Epoch: c.GetEpoch(), Committed: timeOf(c.GetCommitted()), Bytes: c.GetBytes(), Finished: c.GetFinished()}
}

// State is what is kept under a topology's name. It outlives the topology.
type State struct {
	Name string `json:"name"`
	// Provider is the store's. It is empty for the cluster's own.
	Provider string `json:"provider"`
	// Live means that a topology is using it.
	Live bool `json:"live"`
	// Current is what a topology of that name goes on from, or nil.
	Current   *Checkpoint   `json:"current"`
	Snapshots []*Checkpoint `json:"snapshots"`
	// Problem says why it cannot be read.
	Problem string `json:"problem,omitempty"`
}

// States lists the state under a name or, if that is empty, under every name.
func (c *Client) States(ctx context.Context, name string) ([]State, error) {
	reply, err := c.nimbus.ListStates(ctx, &pb.ListStatesRequest{Name: name})
	if err != nil {
		return nil, fromRPC(err)
	}
	return convertAll(reply.GetStates(), func(s *pb.KeptState) State {
		return State{
			Name: s.GetName(), Provider: s.GetProvider(), Live: s.GetLive(), Problem: s.GetProblem(),
			Current: checkpointOf(s.GetCurrent()), Snapshots: convertAll(s.GetSnapshots(), checkpointOf),
		}
	}), nil
}

// SaveSnapshot keeps the last commit under a name as a snapshot. A live topology runs on undisturbed.
func (c *Client) SaveSnapshot(ctx context.Context, name, snapshot string) (*Checkpoint, error) {
	saved, err := c.nimbus.SaveSnapshot(ctx, &pb.SnapshotRequest{Name: name, Snapshot: snapshot})
	return checkpointOf(saved), fromRPC(err)
}

// RestoreOptions adjust [Client.RestoreSnapshot] under a live topology.
type RestoreOptions struct {
	// Wait is the longest time that tuples in flight get to drain. Nil means the topology's message timeout.
	Wait *time.Duration
	// StartTimeout is how long the new workers may take to run. Zero means two minutes.
	StartTimeout time.Duration
}

// Restoration is a snapshot that has been restored.
type Restoration struct {
	Name     string `json:"name"`
	Snapshot string `json:"snapshot"`
	// SetAside is the snapshot that holds the state which it replaced, if there was any.
	SetAside string `json:"set_aside,omitempty"`
	// Restarted means that a live topology now runs on it.
	Restarted bool `json:"restarted"`
}

// RestoreSnapshot puts a snapshot in the place of the state under a name. A live topology is drained and restarted on
// it, and the call returns once that runs again.
func (c *Client) RestoreSnapshot(ctx context.Context, name, snapshot string, opts RestoreOptions) (*Restoration, error) {
	req := &pb.RestoreSnapshotRequest{Name: name, Snapshot: snapshot, Wait: durationOrNil(opts.Wait), RequestId: rand.Text()}
	reply, err := c.nimbus.RestoreSnapshot(ctx, req)
	if err != nil {
		return nil, fromRPC(err)
	}
	r := &Restoration{Name: name, Snapshot: snapshot, SetAside: reply.GetSaved(), Restarted: reply.GetSummary() != nil}
	if !r.Restarted {
		return r, nil
	}
	t, err := c.awaitChange(ctx, summaryOf(reply.GetSummary()), req.GetRequestId(), func(Stage) {})
	if err != nil {
		return nil, err
	}
	if t.Change.Stage == Undone {
		return nil, failf(ErrState, "snapshot %q could not be restored, so topology %q goes on from where it was:%s", snapshot, name, indent(t.Change.Failure))
	}
	r.SetAside = t.Change.Saved
	_, err = c.awaitRunning(ctx, t.Summary, opts.StartTimeout)
	return r, err
}

// RemoveSnapshot drops one snapshot of the state under a name.
func (c *Client) RemoveSnapshot(ctx context.Context, name, snapshot string) error {
	_, err := c.nimbus.RemoveSnapshot(ctx, &pb.SnapshotRequest{Name: name, Snapshot: snapshot})
	return fromRPC(err)
}

// RemoveState deletes the state under a name, with its snapshots. It is refused while a topology uses it.
func (c *Client) RemoveState(ctx context.Context, name string) error {
	_, err := c.nimbus.RemoveState(ctx, &pb.RemoveStateRequest{Name: name})
	return fromRPC(err)
}

// ForgetState has nimbus forget which outside store holds the state under a name, and leaves that store as it is.
func (c *Client) ForgetState(ctx context.Context, name string) error {
	_, err := c.nimbus.RemoveState(ctx, &pb.RemoveStateRequest{Name: name, Forget: true})
	return fromRPC(err)
}
