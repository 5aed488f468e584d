package checkpoint

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/stormcell-io/stormcell/storm/store"
)

// Memory returns an empty store that lives in this process. Closing it changes nothing.
func Memory() store.Store { return &memory{chunks: map[string][]byte{}} }

type memory struct {
	mu     sync.Mutex
	root   []byte
	chunks map[string][]byte
}

func (m *memory) locked(ctx context.Context, do func()) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	do()
	return nil
}

func (m *memory) PutChunk(ctx context.Context, id string, data []byte) error {
	data = bytes.Clone(data)
	return m.locked(ctx, func() { m.chunks[id] = data })
}

func (m *memory) GetChunk(ctx context.Context, id string) (data []byte, err error) {
	var found bool
	if err = m.locked(ctx, func() { data, found = m.chunks[id] }); err == nil && !found {
		err = store.ErrNoChunk
	}
	return bytes.Clone(data), err
}

func (m *memory) ListChunks(ctx context.Context) (ids []string, err error) {
	err = m.locked(ctx, func() { ids = slices.Collect(maps.Keys(m.chunks)) })
	return ids, err
}

func (m *memory) DeleteChunks(ctx context.Context, ids []string) error {
	return m.locked(ctx, func() {
		for _, id := range ids {
			delete(m.chunks, id)
		}
	})
}

func (m *memory) Root(ctx context.Context) (root []byte, err error) {
	err = m.locked(ctx, func() { root = bytes.Clone(m.root) })
	return root, err
}

func (m *memory) SwapRoot(ctx context.Context, old, replacement []byte) error {
	var swapped bool
	err := m.locked(ctx, func() {
		if swapped = bytes.Equal(m.root, old); swapped {
			m.root = bytes.Clone(replacement)
		}
	})
	if err == nil && !swapped {
		return store.ErrConflict
	}
	return err
}

func (m *memory) Close() error { return nil }
