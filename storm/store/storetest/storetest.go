// Package storetest is the conformance suite that every [store.Store] passes.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stormcell-io/stormcell/storm/store"
)

// Run tests a kind of store. open returns a new handle on the store of the topology with that name, which is empty
// until the suite writes to it. The suite closes each handle.
func Run(t *testing.T, open func(topology string) (store.Store, error)) {
	for _, c := range []struct {
		name string
		test func(*testing.T, opener)
	}{
		{"empty", testEmpty},
		{"chunks", testChunks},
		{"sizes", testSizes},
		{"many-chunks", testManyChunks},
		{"root", testRoot},
		{"concurrent-swaps", testConcurrentSwaps},
		{"topologies", testTopologies},
		{"reopen", testReopen},
		{"cancelled", testCancelled},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.test(t, func(suffix string) handle {
				t.Helper()
				return openHandle(t, open, c.name+suffix)
			})
		})
	}
	t.Run("awkward-names", func(t *testing.T) {
		checkSeparate(t, func(name string) handle { return openHandle(t, open, name) }, []string{
			".", "..", "../up", "/", "{}", "}", "{", "*", "-", " ", "lock",
			strings.Repeat("n", 127) + "1", strings.Repeat("n", 127) + "2", strings.Repeat("é", 64),
		})
	})
}

// An opener opens a topology of the test's own. The same suffix gives the same topology.
type opener func(suffix string) handle

func testEmpty(t *testing.T, open opener) {
	s := open("")
	s.wantRoot(nil)
	s.wantChunks()
	s.wantNoChunk("absent")
	s.must(s.DeleteChunks(t.Context(), []string{"absent"}))
	s.must(s.DeleteChunks(t.Context(), nil))
}

func testChunks(t *testing.T, open opener) {
	s := open("")
	ids := []string{"a", "a-1", "-", "root", "lock", "chunks", strings.Repeat("z", 100)}
	for range 2 {
		for _, id := range ids {
			s.put(id, []byte("data of "+id))
		}
	}
	s.wantChunks(ids...)
	s.wantRoot(nil)

	s.must(s.DeleteChunks(t.Context(), []string{"a", "absent", "a"}))
	s.wantNoChunk("a")
	s.wantChunks(ids[1:]...)
	for _, id := range ids[1:] {
		s.wantChunk(id, []byte("data of "+id))
	}

	// The caller keeps the buffers that it passes, and owns those that it gets.
	buffer := []byte("first")
	s.put("a", buffer)
	clear(buffer)
	clear(s.wantChunk("a", []byte("first")))
	s.wantChunk("a", []byte("first"))
}

func testSizes(t *testing.T, open opener) {
	s := open("")
	var ids []string
	for _, size := range []int{0, 1, 4<<20 + 1, store.MaxChunkBytes} {
		id, data := fmt.Sprint(size), noise(size)
		s.put(id, data)
		s.wantChunk(id, data)
		ids = append(ids, id)
	}
	s.wantChunks(ids...)
	s.must(s.DeleteChunks(t.Context(), ids))
	s.wantChunks()
}

func testManyChunks(t *testing.T, open opener) {
	s := open("")
	ids := make([]string, 300)
	for i := range ids {
		ids[i] = fmt.Sprint("chunk-", i)
	}
	// Each is written by two callers at once.
	var writers sync.WaitGroup
	for share := range slices.Chunk(slices.Concat(ids, ids), 50) {
		writers.Go(func() {
			for _, id := range share {
				if err := s.PutChunk(t.Context(), id, []byte(id)); err != nil {
					t.Errorf("PutChunk(%s): %v", id, err)
				}
			}
		})
	}
	writers.Wait()
	s.wantChunks(ids...)
	s.must(s.DeleteChunks(t.Context(), ids[10:]))
	s.wantChunks(ids[:10]...)
	for _, id := range ids[:10] {
		s.wantChunk(id, []byte(id))
	}
}

func testRoot(_ *testing.T, open opener) {
	s := open("")
	one, large := []byte("one\x00\r\n\xff"), noise(store.MaxRootBytes)
	s.wantConflict(one, large)
	s.wantRoot(nil)

	buffer := bytes.Clone(one)
	s.swap([]byte{}, buffer)
	clear(buffer)
	clear(s.wantRoot(one))
	s.wantConflict(nil, large)
	s.wantConflict(one[:3], large)
	// Two callers can want the same root, and only one of them may be told that it won.
	s.wantConflict(nil, one)
	s.wantRoot(one)

	s.swap(one, large)
	s.wantRoot(large)
	s.wantConflict(one, one)
	s.swap(large, one)
	s.wantRoot(one)
	s.wantChunks()
}

func testConcurrentSwaps(t *testing.T, open opener) {
	handles := []handle{open(""), open(""), open("")}
	var root []byte
	for round := range 10 {
		proposal := func(racer int) []byte { return fmt.Appendf(nil, "round %d, racer %d", round, racer) }
		errs := make([]error, 2*len(handles))
		start := make(chan struct{})
		var racers sync.WaitGroup
		for i := range errs {
			racers.Go(func() {
				<-start
				errs[i] = handles[i/2].SwapRoot(t.Context(), root, proposal(i))
			})
		}
		close(start)
		racers.Wait()

		winner := slices.Index(errs, nil)
		for i, err := range errs {
			if i != winner && !errors.Is(err, store.ErrConflict) || winner < 0 {
				t.Fatalf("round %d gave %v; want one winner, and ErrConflict for the others", round, errs)
			}
		}
		root = proposal(winner)
		for _, s := range handles {
			s.wantRoot(root)
		}
	}
}

// testTopologies tries names that a careless mapping to paths, keys or patterns would confuse.
func testTopologies(t *testing.T, open opener) {
	checkSeparate(t, open, []string{
		"", "a", "A", "a ", "a.", "a/", "a/b", "a_b", "a-b", "a%2Fb", `a\b`, "a/chunks", "a/root", "a:root", "a}", "{a}",
		"*", "?", "[a]", "é", "e\u0301", `"';$(x)`,
	})
}

func checkSeparate(t *testing.T, open opener, names []string) {
	handles := make([]handle, len(names))
	for i, name := range names {
		s := open(name)
		s.wantRoot(nil)
		s.wantChunks()
		s.swap(nil, []byte("root of "+name))
		s.put("shared", []byte(name))
		s.put(fmt.Sprint("own-", i), nil)
		handles[i] = s
	}
	for i, s := range handles {
		s.wantRoot([]byte("root of " + names[i]))
		s.wantChunks("shared", fmt.Sprint("own-", i))
		s.wantChunk("shared", []byte(names[i]))
		s.must(s.DeleteChunks(t.Context(), []string{"shared"}))
	}
}

func testReopen(t *testing.T, open opener) {
	s := open("")
	s.put("kept", []byte("data"))
	s.put("deleted", []byte("data"))
	s.must(s.DeleteChunks(t.Context(), []string{"deleted"}))
	s.swap(nil, []byte("one"))
	s.must(s.close())

	s = open("")
	s.wantRoot([]byte("one"))
	s.wantChunks("kept")
	s.wantChunk("kept", []byte("data"))
	s.wantConflict(nil, []byte("two"))
	s.swap([]byte("one"), []byte("two"))
}

func testCancelled(t *testing.T, open opener) {
	s := open("")
	s.put("kept", []byte("data"))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()

	errs := map[string]error{
		"PutChunk":     s.PutChunk(ctx, "new", nil),
		"DeleteChunks": s.DeleteChunks(ctx, []string{"kept"}),
		"SwapRoot":     s.SwapRoot(ctx, nil, []byte("one")),
	}
	_, errs["GetChunk"] = s.GetChunk(ctx, "kept")
	_, errs["ListChunks"] = s.ListChunks(ctx)
	_, errs["Root"] = s.Root(ctx)
	for method, err := range errs {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("%s with a cancelled context gave %v; want context.Canceled", method, err)
		}
	}
	s.wantRoot(nil)
	s.wantChunks("kept")
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data) // It cannot fail.
	return data
}
