package nimbus

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/stormcell-io/stormcell/internal/cluster"
	"github.com/stormcell-io/stormcell/internal/rpc"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

func (o operatorService) GetTopology(ctx context.Context, req *pb.GetTopologyRequest) (*pb.Topology, error) {
	d, err := ask(ctx, o.Nimbus, func(s *cluster.State, _ time.Time) (*cluster.Description, error) { return s.Describe(req.GetName()) })
	if err != nil {
		return nil, err
	}
	lost, _ := o.blobs.lost.get()
	return present(d, lost), nil
}

func (o operatorService) WatchTopology(req *pb.GetTopologyRequest, stream pb.NimbusService_WatchTopologyServer) error {
	l, err := o.leader()
	if err != nil {
		return err
	}
	var sent *pb.Topology
	for {
		began := time.Now()
		d, changed, err := l.follow(req.GetName(), sent.GetSummary().GetId())
		lost, lostChanged := o.blobs.lost.get()
		if d != nil {
			if t := present(d, lost); !proto.Equal(t, sent) {
				if err := stream.Send(t); err != nil {
					return err
				}
				sent = t
			}
		}
		if err != nil {
			return err
		}
		// Resting in proportion to the work keeps the watcher of a huge topology from taking over nimbus, and costs that
		// of a small one nothing. What happens meanwhile is folded into the next message.
		time.Sleep(min(4*time.Since(began), cluster.TickInterval))
		select {
		case <-changed:
		case <-lostChanged:
		case <-stream.Context().Done():
			return ended(stream.Context())
		case <-l.ctx.Done():
			return rpc.NotLeader("")
		}
	}
}

// follow describes a topology to a watcher that last saw it under that id, if at all. Once it has been removed, the
// error may come with a last description.
func (l *leader) follow(name, id string) (d *cluster.Description, changed <-chan struct{}, err error) {
	err = l.update(func(s *cluster.State, _ time.Time) (err error) {
		d, err = s.Describe(name)
		if id != "" && (err != nil || d.ID != id) {
			d, err = s.Farewell(id), status.Errorf(codes.NotFound, "topology %q has been removed", name)
		}
		if err == nil {
			changed = l.topologies.next(name)
		}
		return err
	})
	return d, changed, err
}

// present is a description for an operator, with the blobs of it that are lost.
func present(d *cluster.Description, lost map[string]bool) *pb.Topology {
	const problem = "no live nimbus has a copy of its %s, so a node that lacks it cannot start a worker: submit the same program again to upload it"
	t := d.Redacted()
	if lost[d.Program.GetDigest()] {
		t.Problems = append(t.Problems, fmt.Sprintf(problem, "program"))
	}
	for _, name := range slices.Sorted(maps.Keys(d.Program.GetFiles())) {
		if lost[d.Program.GetFiles()[name]] {
			t.Problems = append(t.Problems, fmt.Sprintf(problem, fmt.Sprintf("file %q", name)))
		}
	}
	return t
}
