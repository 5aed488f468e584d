package acker

import (
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// TestLedger grows, acks and expires trees in any order, and compares the ledger with a model that lists every tuple.
func TestLedger(t *testing.T) {
	const timeout = 10 * time.Second
	rapid.Check(t, func(t *rapid.T) {
		ledger := NewLedger[int](7, rapid.SampledFrom([]uint64{0, serialMask - 20, 1<<64 - 20}).Draw(t, "seed"))
		type model struct {
			payload, tuples int
			born, renewed   time.Duration
		}
		var (
			trees  = map[Root]*model{}
			tuples []Share // those of closed trees too
			now    time.Duration
			serial uint64
		)
		// Shares that are linearly independent stand in for random ones.
		fresh := func() uint64 {
			serial++
			return serial*0x9e3779b97f4a7c15 ^ serial*0xbf58476d1ce4e5b9>>29
		}
		pick := func(t *rapid.T) int {
			if len(tuples) == 0 {
				t.Skip()
			}
			return rapid.IntRange(0, len(tuples)-1).Draw(t, "tuple")
		}

		t.Repeat(map[string]func(*rapid.T){
			"open": func(t *rapid.T) {
				for range rapid.IntRange(1, 40).Draw(t, "trees") {
					root, tree := ledger.Open(now)
					if root.Ledger() != 7 || trees[root] != nil || tree.Payload != 0 {
						t.Fatalf("opened %x with payload %d", root, tree.Payload)
					}
					tree.Payload = len(tuples) + 1
					trees[root] = &model{payload: tree.Payload, tuples: 1, born: now, renewed: now}
					tuples = append(tuples, Share{root, Whole})
				}
			},
			"derive": func(t *rapid.T) {
				parent, part := &tuples[pick(t)], fresh()
				parent.XOR ^= part
				if m := trees[parent.Root]; m != nil {
					m.tuples++
				}
				tuples = append(tuples, Share{parent.Root, part})
			},
			"ack": func(t *rapid.T) {
				i := pick(t)
				share := tuples[i]
				tuples = slices.Delete(tuples, i, i+1)
				m, tree := trees[share.Root], ledger.Ack(share)
				if m != nil {
					m.tuples--
				}
				if complete := m != nil && m.tuples == 0; complete != (tree != nil) {
					t.Fatalf("tree %+v: the ledger says complete is %t", m, tree != nil)
				}
				if tree != nil {
					if tree.Payload != m.payload || tree.Age(now) != now-m.born {
						t.Fatalf("got %+v, want %+v", tree, m)
					}
					ledger.Close(tree)
					delete(trees, share.Root)
				}
			},
			"renew": func(t *rapid.T) {
				root := tuples[pick(t)].Root
				if tree := ledger.Find(root); tree != nil {
					tree.Renew(now, timeout)
					trees[root].renewed = min(now, trees[root].born+(MaxExtension-1)*timeout)
				}
			},
			"expire": func(t *rapid.T) {
				now += time.Duration(rapid.IntRange(1, 8).Draw(t, "seconds")) * time.Second
				for tree := range ledger.Older(now - timeout) {
					if trees[tree.root].renewed >= now-timeout {
						t.Fatalf("%+v expired early, at %v", tree, now)
					}
					delete(trees, tree.root)
					ledger.Close(tree)
				}
				for m := range maps.Values(trees) {
					if m.renewed < now-timeout {
						t.Fatalf("%+v has not expired at %v", m, now)
					}
				}
				ledger.Trim()
			},
			"": func(t *rapid.T) {
				if ledger.Len() != len(trees) {
					t.Fatalf("%d trees are open, want %d", ledger.Len(), len(trees))
				}
			},
		})
	})
}

func TestAckForAReusedSlotIsIgnored(t *testing.T) {
	ledger := NewLedger[struct{}](1, 0)
	old, tree := ledger.Open(0)
	ledger.Close(tree)
	for range 3 * minSlots {
		_, tree := ledger.Open(0)
		if ledger.Ack(Share{old, Whole}) != nil {
			t.Fatal("an old ack completed a new tree")
		}
		ledger.Close(tree)
	}
}

func TestWindow(t *testing.T) {
	var w Window
	want := func(when string, limit int) {
		t.Helper()
		if w.Limit() != limit {
			t.Errorf("%s the limit is %d, want %d", when, w.Limit(), limit)
		}
	}
	want("at first", generousFloor)

	w.Completed(50_000)
	w.TimedOut()
	w.Tick()
	want("under load", 50_000)

	for range TicksPerTimeout / 3 {
		w.Tick()
	}
	want("after a lull", generousFloor)

	w.Completed(100)
	for range 1000 {
		w.TimedOut()
	}
	w.Tick()
	want("when most trees time out", 100)

	for range 13 * TicksPerTimeout {
		w.Tick()
	}
	want("long after that", generousFloor)
}
