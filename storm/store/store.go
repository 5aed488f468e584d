// Package store defines where a topology's checkpoints are kept.
//
// A store holds immutable chunks and one small root value. Swapping the root is the commit, and the only step that
// must be atomic. The cluster's own store is the default; others are linked into a topology's program with
// Topology.Stores and chosen with topology.state.provider.
package store

import (
	"context"
	"errors"
)

// MaxChunkBytes is the size of the largest chunk, and MaxRootBytes that of the largest root.
const (
	MaxChunkBytes = 64 << 20
	MaxRootBytes  = 256 << 10
)

// Errors that a store's methods wrap. Any other is taken for an outage, and the call is tried again.
var (
	ErrNoChunk  = errors.New("no such chunk")
	ErrConflict = errors.New("the root has changed")
)

// Store holds the checkpoints of one topology. It is safe for concurrent use, also from many processes. A write that
// has returned nil is durable. Chunk ids are made of at most 100 lower-case ASCII letters, digits and hyphens.
type Store interface {
	// PutChunk stores a chunk. It may be repeated with the same data.
	PutChunk(ctx context.Context, id string, data []byte) error
	GetChunk(ctx context.Context, id string) ([]byte, error)
	// ListChunks returns the ids of all chunks.
	ListChunks(ctx context.Context) ([]string, error)
	// DeleteChunks deletes those of the chunks that exist.
	DeleteChunks(ctx context.Context, ids []string) error

	// Root returns the root, which is empty at first.
	Root(ctx context.Context) ([]byte, error)
	// SwapRoot replaces the root if it is still old, and otherwise returns ErrConflict.
	SwapRoot(ctx context.Context, old, replacement []byte) error

	Close() error
}

// A Provider opens one kind of store.
type Provider struct {
	// Names are the values of topology.state.provider that choose it. The first is its own.
	Names []string
	// Open returns the store of the topology with that name. config is topology.state.provider.config as JSON, or
	// empty. It reports a bad config, and does not wait for the store to be reachable.
	Open func(topology string, config []byte) (Store, error)
}
