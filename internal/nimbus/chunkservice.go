package nimbus

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stormcell-io/stormcell/internal/chunkdir"
	"github.com/stormcell-io/stormcell/internal/clusterstore"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
	"github.com/stormcell-io/stormcell/storm/store"
)

// chunkService is what every nimbus offers to the others, leading or not.
type chunkService struct {
	pb.UnimplementedChunkReplicaServiceServer
	*chunks
}

func (c chunkService) ReadCopy(chunk *pb.ChunkCopy, stream pb.ChunkReplicaService_ReadCopyServer) error {
	if err := checkChunk(chunk); err != nil {
		return err
	}
	data, err := c.Get(chunk)
	if isGone(err) {
		return status.Error(codes.NotFound, err.Error())
	} else if err != nil {
		return err
	}
	return clusterstore.Send(stream, data)
}

func (c chunkService) TakeCopy(ctx context.Context, chunk *pb.ChunkCopy) (*pb.TakeCopyResponse, error) {
	if err := checkChunk(chunk); err != nil {
		return nil, err
	}
	if err := c.fetch(ctx, chunk); err != nil {
		// Having only just started, it may not know the leader yet.
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return &pb.TakeCopyResponse{}, nil
}

func (c chunkService) CatchUp(ctx context.Context, req *pb.CatchUpRequest) (*pb.CatchUpResponse, error) {
	if members, _ := c.peers.members.get(); len(members) == 0 {
		return nil, status.Error(codes.Unavailable, "it does not know the other nimbuses yet")
	}
	_, err := c.catchUp(ctx, req.GetTopology())
	return &pb.CatchUpResponse{}, err
}

func (c chunkService) DropCopies(_ context.Context, req *pb.DeleteChunksRequest) (*pb.DeleteChunksResponse, error) {
	if err := checkChunkIDs(req.GetIds()...); err != nil {
		return nil, err
	}
	return &pb.DeleteChunksResponse{}, c.Remove(req.GetTopology(), req.GetIds())
}

func checkChunk(chunk *pb.ChunkCopy) error {
	if chunk.GetSize() > store.MaxChunkBytes {
		return status.Errorf(codes.InvalidArgument, "a chunk has %d bytes and the limit is %d", chunk.GetSize(), store.MaxChunkBytes)
	}
	return checkChunkIDs(chunk.GetId())
}

func checkChunkIDs(ids ...string) error {
	for _, id := range ids {
		if err := chunkdir.CheckID(id); err != nil {
			return status.Error(codes.InvalidArgument, err.Error())
		}
	}
	return nil
}
