package nimbus

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stormcell-io/stormcell/internal/cluster"
	"github.com/stormcell-io/stormcell/internal/clusterstore"
	"github.com/stormcell-io/stormcell/internal/pki"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
	"github.com/stormcell-io/stormcell/storm/store"
)

// stateService serves the cluster's own state store to workers.
type stateService struct {
	pb.UnimplementedStateServiceServer
	*Nimbus
}

// open returns a topology's store if the caller is one of its workers.
func (s stateService) open(ctx context.Context, topology string) (ownStore, error) {
	caller, err := pki.Caller(ctx)
	if err != nil {
		return ownStore{}, err
	}
	l, err := s.leader()
	if err != nil {
		return ownStore{}, err
	}
	var name string
	if err := l.update(func(s *cluster.State, _ time.Time) error { name = s.NameOf(caller.Name); return nil }); err != nil {
		return ownStore{}, err
	}
	if name == "" || name != topology {
		if err := l.confirm(); err != nil { // a deposed leader does not know its successor's topologies
			return ownStore{}, err
		}
		return ownStore{}, status.Errorf(codes.PermissionDenied, "%s may reach only the state of its own topology, while that is alive", caller)
	}
	return ownStore{s.chunks, l, topology}, nil
}

func (s stateService) PutChunk(stream pb.StateService_PutChunkServer) error {
	first, err := stream.Recv()
	if errors.Is(err, io.EOF) || len(first.GetData()) > 0 {
		return status.Error(codes.InvalidArgument, "begin with a message that only names the chunk")
	} else if err != nil {
		return err
	}
	own, err := s.open(stream.Context(), first.GetChunk().GetTopology())
	if err != nil {
		return err
	}
	if err := own.put(stream.Context(), first.GetChunk(), func() ([]byte, error) {
		req, err := stream.Recv()
		return req.GetData(), err
	}); err != nil {
		return storeStatus(err)
	}
	return stream.SendAndClose(&pb.PutChunkResponse{})
}

func (s stateService) GetChunk(req *pb.GetChunkRequest, stream pb.StateService_GetChunkServer) error {
	own, err := s.open(stream.Context(), req.GetTopology())
	if err != nil {
		return err
	}
	data, err := own.GetChunk(stream.Context(), req.GetId())
	if err != nil {
		return storeStatus(err)
	}
	return clusterstore.Send(stream, data)
}

func (s stateService) ListChunks(ctx context.Context, req *pb.ListChunksRequest) (*pb.ListChunksResponse, error) {
	own, err := s.open(ctx, req.GetTopology())
	if err != nil {
		return nil, err
	}
	ids, err := own.ListChunks(ctx)
	return &pb.ListChunksResponse{Ids: ids}, storeStatus(err)
}

func (s stateService) DeleteChunks(ctx context.Context, req *pb.DeleteChunksRequest) (*pb.DeleteChunksResponse, error) {
	own, err := s.open(ctx, req.GetTopology())
	if err != nil {
		return nil, err
	}
	return &pb.DeleteChunksResponse{}, storeStatus(own.DeleteChunks(ctx, req.GetIds()))
}

func (s stateService) GetRoot(ctx context.Context, req *pb.GetRootRequest) (*pb.GetRootResponse, error) {
	own, err := s.open(ctx, req.GetTopology())
	if err != nil {
		return nil, err
	}
	root, err := own.Root(ctx)
	nimbuses, _ := s.peers.members.get()
	return &pb.GetRootResponse{Root: root, Nimbuses: nimbuses}, storeStatus(err)
}

func (s stateService) SwapRoot(ctx context.Context, req *pb.SwapRootRequest) (*pb.SwapRootResponse, error) {
	own, err := s.open(ctx, req.GetTopology())
	if err != nil {
		return nil, err
	}
	err = own.SwapRoot(ctx, req.GetOld(), req.GetReplacement())
	if errors.Is(err, errTorn) {
		// The workers would try this commit for ever. New ones go on from the last, which is whole.
		s.log.Warn("restarting a topology's workers", "topology", req.GetTopology(), "cause", err)
		_ = own.leader.update(func(s *cluster.State, now time.Time) error { s.Restart(req.GetTopology(), now); return nil })
	}
	return &pb.SwapRootResponse{}, storeStatus(err)
}

// storeStatus spells an error of a store for the wire. Nil stays nil.
func storeStatus(err error) error {
	switch _, isStatus := status.FromError(err); {
	case errors.Is(err, store.ErrNoChunk):
		return status.Error(codes.NotFound, err.Error())
	case errors.Is(err, store.ErrConflict):
		return status.Error(codes.Aborted, err.Error())
	case isStatus:
		return err
	}
	return status.Error(codes.Unavailable, err.Error())
}
