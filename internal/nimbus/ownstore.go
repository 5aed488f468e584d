package nimbus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/stormcell-io/stormcell/internal/checkpoint"
	"github.com/stormcell-io/stormcell/internal/clusterstore"
	"github.com/stormcell-io/stormcell/internal/record"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
	"github.com/stormcell-io/stormcell/storm/store"
)

// dropTimeout bounds telling the other nimbuses of deleted chunks. One that does not hear sweeps them away later.
const dropTimeout = time.Second

// ownStore is one topology's part of the cluster's own state store, on the leader. It never takes the leader's lock.
//
// Writes to etcd run under the term's context and not the caller's, since one that is given up ends the term.
type ownStore struct {
	chunks   *chunks
	leader   *leader
	topology string
}

var _ store.Store = ownStore{}

func (s ownStore) PutChunk(ctx context.Context, id string, data []byte) error {
	chunk := &pb.ChunkCopy{Topology: s.topology, Id: id, Size: uint64(len(data)), Checksum: clusterstore.Checksum(0, data)}
	return s.put(ctx, chunk, func() (piece []byte, err error) {
		if piece, data = data, nil; piece == nil {
			return nil, io.EOF
		}
		return piece, nil
	})
}

// put lists a chunk last, so one that is listed has been on every nimbus that was live.
func (s ownStore) put(ctx context.Context, chunk *pb.ChunkCopy, next func() ([]byte, error)) error {
	if err := checkChunk(chunk); err != nil {
		return err
	}
	if err := s.chunks.Put(chunk, next); err != nil {
		return err
	}
	if err := s.everywhere(ctx, pb.ChunkReplicaService_TakeCopy_FullMethodName, chunk); err != nil {
		return err
	}
	return s.leader.commit([]record.Write{
		record.Put(chunkKey(s.topology, chunk.GetId()), &pb.ChunkRecord{Size: chunk.GetSize(), Checksum: chunk.GetChecksum()}),
	})
}

func (s ownStore) GetChunk(ctx context.Context, id string) ([]byte, error) {
	if err := checkChunkIDs(id); err != nil {
		return nil, err
	}
	key := chunkKey(s.topology, id)
	value, err := s.chunks.etcd.Get(ctx, key)
	if err != nil {
		return nil, err
	} else if value == nil {
		return nil, fmt.Errorf("%w: %s", store.ErrNoChunk, id)
	}
	chunk, err := decodeChunk(s.topology, record.Write{Key: key, Value: value})
	if err != nil {
		return nil, err
	}
	asked, _ := s.chunks.peers.members.get()
	data, err := s.chunks.read(ctx, chunk)
	if !errors.Is(err, errNoCopy) {
		return data, err
	}
	switch away, err := s.chunks.absentees(ctx, asked); {
	case err != nil:
		return nil, err
	case len(away) > 0:
		return nil, fmt.Errorf("%w of chunk %s: start the nimbus that was at %s, or give up this state with `stormctl state rm`", errNoCopy, id, strings.Join(away, " or "))
	}
	return nil, fmt.Errorf("%w: every copy of %s is lost", store.ErrNoChunk, id)
}

func (s ownStore) ListChunks(ctx context.Context) ([]string, error) {
	return s.chunks.etcd.Names(ctx, chunkKey(s.topology, ""))
}

func (s ownStore) DeleteChunks(ctx context.Context, ids []string) error {
	if err := checkChunkIDs(ids...); err != nil {
		return err
	}
	deletes := make([][]record.Write, len(ids))
	for i, id := range ids {
		deletes[i] = []record.Write{{Key: chunkKey(s.topology, id)}}
	}
	if err := s.leader.commit(deletes...); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, dropTimeout)
	defer cancel()
	_ = s.everywhere(ctx, pb.ChunkReplicaService_DropCopies_FullMethodName, &pb.DeleteChunksRequest{Topology: s.topology, Ids: ids})
	return s.chunks.Remove(s.topology, ids)
}

func (s ownStore) Root(ctx context.Context) ([]byte, error) {
	value, err := s.chunks.etcd.Get(ctx, record.Roots+s.topology)
	if err != nil || value == nil {
		return nil, err
	}
	var r pb.RootRecord
	err = record.Decode(record.Roots+s.topology, value, &r)
	return r.GetRoot(), err
}

// SwapRoot first brings every live nimbus up to date, since one may have been away when a chunk was written.
func (s ownStore) SwapRoot(ctx context.Context, old, replacement []byte) error {
	if len(replacement) > store.MaxRootBytes || len(old) > store.MaxRootBytes {
		return status.Errorf(codes.InvalidArgument, "a root has at most %d bytes", store.MaxRootBytes)
	}
	missing, err := s.chunks.catchUp(ctx, s.topology)
	if err != nil {
		return err
	}
	if len(missing) > 0 {
		if err := s.checkWhole(ctx, old, replacement, missing); err != nil {
			return err
		}
	}
	if err := s.everywhere(ctx, pb.ChunkReplicaService_CatchUp_FullMethodName, &pb.CatchUpRequest{Topology: s.topology}); err != nil {
		return err
	}
	swapped, err := s.leader.term.Swap(s.leader.ctx, record.Roots+s.topology, encodeRoot(old), encodeRoot(replacement))
	if err == nil && !swapped {
		return store.ErrConflict
	}
	return storeFailure(err)
}

func encodeRoot(root []byte) []byte {
	if len(root) == 0 {
		return nil
	}
	return record.Encode(&pb.RootRecord{Root: root})
}

// everywhere makes a call whose answer is empty to every other live nimbus.
func (s ownStore) everywhere(ctx context.Context, method string, req any) error {
	return s.chunks.peers.all(ctx, method, func(ctx context.Context, conn grpc.ClientConnInterface) error {
		return conn.Invoke(ctx, method, req, new(emptypb.Empty))
	})
}

func (ownStore) Close() error { return nil }

// errTorn refuses a root that needs a chunk which went away with the only nimbus that had it.
var errTorn = errors.New("the checkpoint needs a chunk of which no live nimbus has a copy")

// checkWhole keeps a whole checkpoint from being replaced by one that needs a missing chunk.
func (s ownStore) checkWhole(ctx context.Context, old, replacement []byte, missing []string) error {
	if whole, err := (supposed{s, replacement, missing}).whole(ctx); whole || err != nil {
		return err
	}
	if whole, err := (supposed{s, old, missing}).whole(ctx); !whole {
		return err
	}
	return errTorn
}

// supposed is a store as it would be with that root, and without the missing chunks.
type supposed struct {
	ownStore
	root    []byte
	missing []string
}

func (s supposed) Root(context.Context) ([]byte, error) { return s.root, nil }

func (s supposed) GetChunk(ctx context.Context, id string) ([]byte, error) {
	if slices.Contains(s.missing, id) {
		return nil, store.ErrNoChunk
	}
	return s.ownStore.GetChunk(ctx, id)
}

func (s supposed) whole(ctx context.Context) (bool, error) {
	m, err := checkpoint.Open(s).Current(ctx)
	if errors.Is(err, checkpoint.ErrDamaged) {
		return false, nil
	}
	for _, part := range m.GetParts() {
		if slices.ContainsFunc(part.GetChunks(), func(c *pb.ChunkRef) bool { return slices.Contains(s.missing, c.GetId()) }) {
			return false, nil
		}
	}
	return err == nil, err
}
