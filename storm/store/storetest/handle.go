package storetest

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/stormcell-io/stormcell/storm/store"
)

// A handle is an open store, with methods that end the test if it misbehaves.
type handle struct {
	store.Store
	t        *testing.T
	topology string
	close    func() error
}

func openHandle(t *testing.T, open func(string) (store.Store, error), topology string) handle {
	t.Helper()
	s, err := open(topology)
	h := handle{Store: s, t: t, topology: topology}
	h.must(err)
	h.close = sync.OnceValue(s.Close)
	t.Cleanup(func() { h.must(h.close()) })
	return h
}

func (h handle) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatalf("topology %q: %v", h.topology, err)
	}
}

func (h handle) put(id string, data []byte) {
	h.t.Helper()
	h.must(h.PutChunk(h.t.Context(), id, data))
}

func (h handle) swap(old, replacement []byte) {
	h.t.Helper()
	h.must(h.SwapRoot(h.t.Context(), old, replacement))
}

func (h handle) wantConflict(old, replacement []byte) {
	h.t.Helper()
	if err := h.SwapRoot(h.t.Context(), old, replacement); !errors.Is(err, store.ErrConflict) {
		h.t.Fatalf("topology %q: a swap from %.40q, which is not the root, gave %v; want ErrConflict", h.topology, old, err)
	}
}

func (h handle) wantRoot(want []byte) []byte {
	h.t.Helper()
	got, err := h.Root(h.t.Context())
	if err != nil || !bytes.Equal(got, want) {
		h.t.Fatalf("topology %q: the root is %.40q, %v; want %.40q", h.topology, got, err, want)
	}
	return got
}

func (h handle) wantChunk(id string, want []byte) []byte {
	h.t.Helper()
	got, err := h.GetChunk(h.t.Context(), id)
	if err != nil || !bytes.Equal(got, want) {
		h.t.Fatalf("topology %q: chunk %s is %.40q (%d bytes), %v; want %.40q (%d bytes)", h.topology, id, got, len(got), err, want, len(want))
	}
	return got
}

func (h handle) wantNoChunk(id string) {
	h.t.Helper()
	if got, err := h.GetChunk(h.t.Context(), id); !errors.Is(err, store.ErrNoChunk) {
		h.t.Fatalf("topology %q: chunk %s is %.40q, %v; want ErrNoChunk", h.topology, id, got, err)
	}
}

func (h handle) wantChunks(want ...string) {
	h.t.Helper()
	got, err := h.ListChunks(h.t.Context())
	slices.Sort(got)
	if want = slices.Sorted(slices.Values(want)); err != nil || !slices.Equal(got, want) {
		h.t.Fatalf("topology %q: the chunks are %q, %v; want %q", h.topology, got, err, want)
	}
}
