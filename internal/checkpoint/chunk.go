package checkpoint

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
	"github.com/stormcell-io/stormcell/storm/store"
)

// chunkID spells an id from an incarnation, an epoch and a random word.
const chunkID = "i%d-e%d-%s"

// An origin is what a chunk was written for.
type origin struct{ incarnation, epoch uint64 }

func originOf(id string) (o origin, ok bool) {
	_, err := fmt.Sscanf(id, chunkID, &o.incarnation, &o.epoch, new(string))
	return o, err == nil
}

// Put stores data for a commit of that incarnation and epoch.
func (l *Log) Put(ctx context.Context, incarnation, epoch uint64, data []byte) (*pb.ChunkRef, error) {
	if len(data) > store.MaxChunkBytes {
		return nil, fmt.Errorf("a chunk of %d bytes is %w, as the limit is %d MiB: spread the value over several keys",
			len(data), ErrRefused, store.MaxChunkBytes>>20)
	}
	id := fmt.Sprintf(chunkID, incarnation, epoch, strings.ToLower(rand.Text()))
	if err := l.store.PutChunk(ctx, id, data); err != nil {
		return nil, err
	}
	return &pb.ChunkRef{Id: id, Size: uint64(len(data)), Checksum: xxh3.Hash(data)}, nil
}

// Get returns a chunk's data. It returns [ErrFenced], and not [ErrDamaged], for a chunk that has rightly been
// collected because the topology has moved on from the caller's manifest.
func (l *Log) Get(ctx context.Context, ref *pb.ChunkRef) ([]byte, error) {
	data, err := l.read(ctx, ref)
	return data, l.unlessCollected(ctx, ref.GetId(), err)
}

func (l *Log) read(ctx context.Context, ref *pb.ChunkRef) ([]byte, error) {
	data, err := l.store.GetChunk(ctx, ref.GetId())
	switch {
	case errors.Is(err, store.ErrNoChunk):
		return nil, damagedChunk(ref.GetId(), "missing")
	case err != nil:
		return nil, err
	case uint64(len(data)) != ref.GetSize() || xxh3.Hash(data) != ref.GetChecksum():
		return nil, damagedChunk(ref.GetId(), "corrupt")
	}
	return data, nil
}

func (l *Log) checkPresent(ctx context.Context, chunks []*pb.ChunkRef) error {
	if len(chunks) == 0 {
		return nil
	}
	ids, err := l.store.ListChunks(ctx)
	if err != nil {
		return err
	}
	slices.Sort(ids)
	for _, chunk := range chunks {
		if _, found := slices.BinarySearch(ids, chunk.GetId()); !found {
			return damagedChunk(chunk.GetId(), "missing")
		}
	}
	return nil
}

func damagedChunk(id, how string) error {
	return fmt.Errorf("%w: chunk %s is %s: restore an intact snapshot, or start afresh with submit --fresh", ErrDamaged, id, how)
}

// Size returns how many bytes of state m refers to.
func Size(m *pb.Manifest) uint64 {
	var size uint64
	for _, part := range m.GetParts() {
		size += uint64(len(part.GetInline()))
	}
	for chunk := range chunksOf(m) {
		size += chunk.GetSize()
	}
	return size
}

// chunksOf yields each of m's chunks once. After a rescale, several parts can share one.
func chunksOf(m *pb.Manifest) iter.Seq[*pb.ChunkRef] {
	return func(yield func(*pb.ChunkRef) bool) {
		seen := map[string]bool{}
		for _, part := range m.GetParts() {
			for _, chunk := range part.GetChunks() {
				if !seen[chunk.GetId()] && !yield(chunk) {
					return
				}
				seen[chunk.GetId()] = true
			}
		}
	}
}
