// Package clusterstore is the cluster's own state store as a worker sees it: each call goes to the leading nimbus,
// which keeps the root in etcd and the chunks on the disks of all nimbuses.
package clusterstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stormcell-io/stormcell/internal/pki"
	"github.com/stormcell-io/stormcell/internal/rpc"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
	"github.com/stormcell-io/stormcell/storm/store"
)

// deleteBatch keeps a request far below nimbus's limit on its size.
const deleteBatch = 10_000

type remote struct {
	leader   *rpc.Leader
	topology string
}

// New returns the store of a topology, for one of its workers. It connects on first use.
func New(nimbuses []string, credentials *pki.Credentials, topologyName string) store.Store {
	return &remote{rpc.DialLeader(nimbuses, credentials.ClientTLS(pki.IsNimbus)), topologyName}
}

// call runs an exchange with the leader, and turns its status into one of package store's errors.
func (r *remote) call(ctx context.Context, method string, exchange func(context.Context, pb.StateServiceClient) error) error {
	err := r.leader.Do(ctx, method, func(ctx context.Context, conn grpc.ClientConnInterface) error {
		return exchange(ctx, pb.NewStateServiceClient(conn))
	})
	switch s := status.Convert(err); {
	case err == nil:
		return nil
	case s.Code() == codes.NotFound:
		return fmt.Errorf("%w%s", store.ErrNoChunk, strings.TrimPrefix(s.Message(), store.ErrNoChunk.Error()))
	case s.Code() == codes.Aborted:
		return store.ErrConflict
	case ctx.Err() != nil:
		return fmt.Errorf("the cluster's state store: %w", ctx.Err())
	default:
		return fmt.Errorf("the cluster's state store: %s", s.Message())
	}
}

func (r *remote) PutChunk(ctx context.Context, id string, data []byte) error {
	chunk := &pb.ChunkCopy{Topology: r.topology, Id: id, Size: uint64(len(data)), Checksum: Checksum(0, data)}
	return r.call(ctx, pb.StateService_PutChunk_FullMethodName, func(ctx context.Context, c pb.StateServiceClient) error {
		stream, err := c.PutChunk(ctx)
		if err != nil {
			return err
		}
		err = stream.Send(&pb.PutChunkRequest{Chunk: chunk})
		for piece := range slices.Chunk(data, pieceBytes) {
			if err != nil {
				break
			}
			err = stream.Send(&pb.PutChunkRequest{Data: piece})
		}
		if err == nil || errors.Is(err, io.EOF) { // on EOF, nimbus has answered already
			_, err = stream.CloseAndRecv()
		}
		return err
	})
}

func (r *remote) GetChunk(ctx context.Context, id string) (data []byte, err error) {
	err = r.call(ctx, pb.StateService_GetChunk_FullMethodName, func(ctx context.Context, c pb.StateServiceClient) error {
		stream, err := c.GetChunk(ctx, &pb.GetChunkRequest{Topology: r.topology, Id: id})
		if err == nil {
			data, err = Receive(stream)
		}
		return err
	})
	return data, err
}

func (r *remote) ListChunks(ctx context.Context) (ids []string, err error) {
	err = r.call(ctx, pb.StateService_ListChunks_FullMethodName, func(ctx context.Context, c pb.StateServiceClient) error {
		resp, err := c.ListChunks(ctx, &pb.ListChunksRequest{Topology: r.topology})
		ids = resp.GetIds()
		return err
	})
	return ids, err
}

func (r *remote) DeleteChunks(ctx context.Context, ids []string) error {
	for batch := range slices.Chunk(ids, deleteBatch) {
		if err := r.call(ctx, pb.StateService_DeleteChunks_FullMethodName, func(ctx context.Context, c pb.StateServiceClient) error {
			_, err := c.DeleteChunks(ctx, &pb.DeleteChunksRequest{Topology: r.topology, Ids: batch})
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (r *remote) Root(ctx context.Context) (root []byte, err error) {
	err = r.call(ctx, pb.StateService_GetRoot_FullMethodName, func(ctx context.Context, c pb.StateServiceClient) error {
		resp, err := c.GetRoot(ctx, &pb.GetRootRequest{Topology: r.topology})
		if root = resp.GetRoot(); err == nil {
			r.leader.Learn(resp.GetNimbuses())
		}
		return err
	})
	return root, err
}

func (r *remote) SwapRoot(ctx context.Context, old, replacement []byte) error {
	return r.call(ctx, pb.StateService_SwapRoot_FullMethodName, func(ctx context.Context, c pb.StateServiceClient) error {
		_, err := c.SwapRoot(ctx, &pb.SwapRootRequest{Topology: r.topology, Old: old, Replacement: replacement})
		return err
	})
}

func (r *remote) Close() error { return r.leader.Close() }
