package nimbus

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stormcell-io/stormcell/internal/chunkdir"
	"github.com/stormcell-io/stormcell/internal/record"
	"github.com/stormcell-io/stormcell/internal/store"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

const (
	// chunkGrace is how long a copy that etcd does not list is kept, which covers the time between writing and listing.
	chunkGrace    = 10 * time.Minute
	chunkInterval = 15 * time.Second
)

// errNoCopy means that every live nimbus has been asked for a chunk, and none has it.
var errNoCopy = errors.New("no live nimbus has a copy")

// chunks looks after this nimbus's copies of the chunks of state. etcd lists the chunks that exist, so a nimbus that
// has been away neither revives a deleted chunk nor takes one that it lacks for deleted.
type chunks struct {
	chunkdir.Dir
	etcd  *store.Store
	peers *peers
	log   *slog.Logger

	catchingUp locks // by topology
}

func chunkKey(topology, id string) string { return record.Chunks + topology + "/" + id }

// listed returns the chunks of a topology that exist.
func (c *chunks) listed(ctx context.Context, topology string) ([]*pb.ChunkCopy, error) {
	records, _, err := c.etcd.List(ctx, chunkKey(topology, ""))
	if err != nil {
		return nil, err
	}
	listed := make([]*pb.ChunkCopy, len(records))
	for i, r := range records {
		if listed[i], err = decodeChunk(topology, r); err != nil {
			return nil, err
		}
	}
	return listed, nil
}

func decodeChunk(topology string, r record.Write) (*pb.ChunkCopy, error) {
	var chunk pb.ChunkRecord
	err := record.Decode(r.Key, r.Value, &chunk)
	return &pb.ChunkCopy{Topology: topology, Id: strings.TrimPrefix(r.Key, chunkKey(topology, "")), Size: chunk.GetSize(), Checksum: chunk.GetChecksum()}, err
}

// read returns a chunk, from a peer if the copy here is missing or damaged.
func (c *chunks) read(ctx context.Context, chunk *pb.ChunkCopy) ([]byte, error) {
	data, err := c.Get(chunk)
	if err == nil {
		return data, nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		c.log.Warn("cannot read a chunk of state", "topology", chunk.GetTopology(), "error", err)
	}
	if fetchErr := c.fetch(ctx, chunk); fetchErr != nil {
		if !isGone(err) {
			return nil, err // the disk's trouble may pass
		}
		return nil, fetchErr
	}
	return c.Get(chunk)
}

func isGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, chunkdir.ErrCorrupt)
}

// fetch copies a chunk from the first peer that has it.
func (c *chunks) fetch(ctx context.Context, chunk *pb.ChunkCopy) error {
	failure := errNoCopy
	for _, address := range c.peers.others() {
		err := c.peers.exchange(ctx, address, pb.ChunkReplicaService_ReadCopy_FullMethodName, func(ctx context.Context, conn grpc.ClientConnInterface) error {
			stream, err := pb.NewChunkReplicaServiceClient(conn).ReadCopy(ctx, chunk)
			if err != nil {
				return err
			}
			return c.Put(chunk, func() ([]byte, error) {
				piece, err := stream.Recv()
				return piece.GetData(), err
			})
		})
		if err == nil {
			return nil
		}
		if status.Code(err) != codes.NotFound {
			failure = fmt.Errorf("copying chunk %s from nimbus %s: %s", chunk.GetId(), address, status.Convert(err).Message())
		}
	}
	return failure
}

// catchUp fetches the chunks of a topology that are not here, and returns the ids of those that no live nimbus has.
func (c *chunks) catchUp(ctx context.Context, topology string) (missing []string, err error) {
	unlock, err := c.catchingUp.lock(ctx, topology)
	if err != nil {
		return nil, err
	}
	defer unlock()
	listed, err := c.listed(ctx, topology)
	if err != nil {
		return nil, err
	}
	lacking, err := c.Lacks(topology, listed)
	if err != nil {
		return nil, err
	}
	for _, chunk := range lacking {
		if err := c.fetch(ctx, chunk); errors.Is(err, errNoCopy) {
			missing = append(missing, chunk.GetId())
		} else if err != nil {
			return nil, err
		}
	}
	return missing, nil
}

// absentees lists the nimbuses that have ever been in the cluster, but for the live ones.
func (c *chunks) absentees(ctx context.Context, live []string) (addresses []string, err error) {
	if c.etcd.Alone() {
		return nil, nil
	}
	roster, err := c.etcd.Names(ctx, record.Replicas)
	return slices.DeleteFunc(roster, func(address string) bool { return slices.Contains(live, address) }), err
}

// tend catches up on every topology's chunks and sweeps away the deleted ones: whenever the live nimbuses change, and
// every so often, until ctx ends.
func (c *chunks) tend(ctx context.Context) {
	for ctx.Err() == nil {
		members, changed := c.peers.members.get()
		if len(members) > 0 {
			if err := c.tendAll(ctx, time.Now().Add(-chunkGrace)); err != nil && ctx.Err() == nil {
				c.log.Warn("cannot bring this nimbus's chunks of state up to date", "error", err)
			}
		}
		select {
		case <-changed:
		case <-time.After(chunkInterval):
		case <-ctx.Done():
		}
	}
}

// tendAll keeps to the topologies that have a root, so a nimbus that is pointed at the wrong etcd deletes nothing.
func (c *chunks) tendAll(ctx context.Context, sweepBefore time.Time) error {
	topologies, failures := c.etcd.Names(ctx, record.Roots)
	for _, topology := range topologies {
		listed, err := c.listed(ctx, topology)
		if err == nil {
			err = c.Sweep(topology, listed, sweepBefore)
		}
		if err == nil {
			_, err = c.catchUp(ctx, topology)
		}
		failures = errors.Join(failures, err)
	}
	return failures
}
