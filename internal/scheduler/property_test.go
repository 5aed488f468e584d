package scheduler

import (
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// A failure prints its seed; -rapid.seed repeats it.

func drawTopology(t *rapid.T, id string, requests bool) Topology {
	var components []*pb.Component
	for i := range rapid.IntRange(1, 8).Draw(t, "components") {
		var from []string
		if i > 0 {
			for _, source := range rapid.SliceOfNDistinct(rapid.IntRange(0, i-1), 0, min(i, 3), rapid.ID).Draw(t, "from") {
				from = append(from, fmt.Sprint("c", source))
			}
		}
		var r Resources
		if requests {
			r = Resources{rapid.SampledFrom([]float64{0, 0.1, 10, 50}).Draw(t, "cpu"), rapid.SampledFrom([]float64{0, 64, 256, 1024}).Draw(t, "memory")}
		}
		components = append(components, newComponent(fmt.Sprint("c", i), rapid.IntRange(1, 9).Draw(t, "executors"), r, from...))
	}
	return newTopology(t, id, rapid.IntRange(1, 10).Draw(t, "workers"), components)
}

// checkLayout checks that every executor runs once, that components are spread evenly and that no worker is empty.
// It returns each worker's number of executors.
func checkLayout(t *rapid.T, topology *Topology) []int {
	layout := topology.Assignment.Layout
	if int(layout.GetWorkers()) != len(topology.Assignment.Slots) || len(layout.GetExecutors()) != len(topology.Executors) {
		t.Fatalf("the layout %v does not match its slots or executors", layout)
	}
	loads, spread := make([]int, layout.GetWorkers()), map[string][]int{}
	for i, e := range layout.GetExecutors() {
		if want := topology.Executors[i]; e.GetComponent() != want.GetComponent() || e.GetFirstTask() != want.GetFirstTask() || e.GetLastTask() != want.GetLastTask() {
			t.Fatalf("executor %d is %v, want %v", i, e, want)
		}
		if spread[e.GetComponent()] == nil {
			spread[e.GetComponent()] = make([]int, len(loads))
		}
		spread[e.GetComponent()][e.GetWorker()]++
		loads[e.GetWorker()]++
	}
	for name, counts := range spread {
		if slices.Max(counts)-slices.Min(counts) > 1 {
			t.Fatalf("%s is spread as %v", name, counts)
		}
	}
	if slices.Min(loads) == 0 {
		t.Fatalf("a worker is empty: %v", loads)
	}
	return loads
}

func TestLayoutsAreEven(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := world{topologies: []Topology{drawTopology(t, "t", false)}}
		slots := rapid.IntRange(1, 4).Draw(t, "slots")
		for i := range rapid.IntRange(1, 5).Draw(t, "nodes") {
			w.nodes = append(w.nodes, newNode(fmt.Sprint("n", i), slots, Resources{}))
		}
		w.plan()
		topology := w.find("t")
		loads := checkLayout(t, topology)
		if want := min(topology.Workers, len(topology.Executors), slots*len(w.nodes)); len(loads) != want {
			t.Fatalf("got %d workers, want %d", len(loads), want)
		}
		if slices.Max(loads)-slices.Min(loads) > 1 {
			t.Fatalf("the workers' loads are %v", loads)
		}
		perNode := make([]int, len(w.nodes))
		for _, slot := range topology.Assignment.Slots {
			perNode[slices.IndexFunc(w.nodes, func(n Node) bool { return n.ID == slot.Node })]++
		}
		if slices.Max(perNode)-slices.Min(perNode) > 1 {
			t.Fatalf("the nodes' workers are %v", perNode)
		}
	})
}

func TestChainIsCutAsLittleAsPossible(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.Permutation([]string{"a", "b", "c", "d", "e", "f", "g", "h", "i"}).Draw(t, "names")
		names = names[:rapid.IntRange(1, len(names)).Draw(t, "length")]
		var components []*pb.Component
		for i, name := range names {
			components = append(components, newComponent(name, 1, Resources{}, names[max(i-1, 0):i]...))
		}
		workers := rapid.IntRange(1, len(names)).Draw(t, "workers")
		out := Plan([]Node{newNode("n", workers, Resources{})}, []Topology{newTopology(t, "t", workers, components)})[0]
		on, cuts := map[string]uint32{}, 0
		for _, e := range out.Assignment.Layout.GetExecutors() {
			on[e.GetComponent()] = e.GetWorker()
		}
		for i := range len(names) - 1 {
			if on[names[i]] != on[names[i+1]] {
				cuts++
			}
		}
		if cuts != workers-1 {
			t.Fatalf("%v on %d workers is cut %d times: %v", names, workers, cuts, on)
		}
	})
}

func TestChangingCluster(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var w world
		made := 0
		someNode := func(t *rapid.T) *Node {
			if len(w.nodes) == 0 {
				t.Skip()
			}
			return &w.nodes[rapid.IntRange(0, len(w.nodes)-1).Draw(t, "node")]
		}
		someTopology := func(t *rapid.T) int {
			if len(w.topologies) == 0 {
				t.Skip()
			}
			return rapid.IntRange(0, len(w.topologies)-1).Draw(t, "topology")
		}
		join := func(t *rapid.T) {
			made++
			n := newNode(fmt.Sprint("n", made), rapid.IntRange(0, 5).Draw(t, "slots"),
				Resources{rapid.Float64Range(100, 1600).Draw(t, "cpu"), rapid.Float64Range(1000, 16000).Draw(t, "memory")})
			n.Platform = rapid.SampledFrom([]string{platform, platform, platform, "linux/arm64"}).Draw(t, "platform")
			if rapid.Bool().Draw(t, "occupied") {
				n.Occupied = map[uint32]string{6700: "another"}
			}
			w.nodes = append(w.nodes, n)
		}
		t.Repeat(map[string]func(*rapid.T){
			"join":  join,
			"join2": join,
			"lose":  func(t *rapid.T) { w.lose(someNode(t).ID) },
			"drain": func(t *rapid.T) { n := someNode(t); n.Draining = !n.Draining },
			"away":  func(t *rapid.T) { n := someNode(t); n.Away = !n.Away },
			"submit": func(t *rapid.T) {
				made++
				w.topologies = append(w.topologies, drawTopology(t, fmt.Sprint("t", made), rapid.Bool().Draw(t, "requests")))
			},
			"rebalance": func(t *rapid.T) { w.topologies[someTopology(t)].Restart = true },
			"kill":      func(t *rapid.T) { i := someTopology(t); w.topologies = slices.Delete(w.topologies, i, i+1) },
			"": func(t *rapid.T) {
				for round := 0; checkPlan(t, &w); round++ {
					if round > len(w.topologies) {
						t.Fatal("the cluster does not settle")
					}
				}
			},
		})
	})
}

// checkPlan carries out one plan, and reports whether it changed anything.
func checkPlan(t *rapid.T, w *world) (changed bool) {
	before := world{w.nodes, slices.Clone(w.topologies)}
	nodes := map[string]Node{}
	for _, n := range w.nodes {
		nodes[n.ID] = n
	}
	reversed := slices.Clone(w.nodes)
	slices.Reverse(reversed)
	again := Plan(reversed, w.topologies)

	taken, used := map[Slot]bool{}, map[string]Resources{}
	for i, out := range w.plan() {
		if !slices.Equal(out.Assignment.Slots, again[i].Assignment.Slots) || !proto.Equal(out.Assignment.Layout, again[i].Assignment.Layout) {
			t.Fatalf("the plan for %s depends on the order of the nodes", out.ID)
		}
		changed = changed || out.Changed
		was, topology := before.find(out.ID), w.find(out.ID)
		if len(out.Assignment.Slots) == 0 {
			if out.Why == "" {
				t.Fatalf("%s is unplaced for no reason", out.ID)
			}
			continue
		}
		checkLayout(t, topology)
		checkMoves(t, nodes, was, out)
		for i, demand := range Demands(topology.Graph, out.Assignment.Layout) {
			slot := out.Assignment.Slots[i]
			if slot.Placement = 0; taken[slot] {
				t.Fatalf("%v is given out twice", slot)
			}
			taken[slot], used[slot.Node] = true, used[slot.Node].Plus(demand)
		}
	}
	for id, n := range nodes {
		if used[id].CPU > n.Capacity.CPU+0.001 || used[id].MemoryMB > n.Capacity.MemoryMB+0.001 {
			t.Fatalf("%s has %v and is asked for %v", id, n.Capacity, used[id])
		}
	}
	return changed
}

// checkMoves checks that only what had to move did, and only to where it may run.
func checkMoves(t *rapid.T, nodes map[string]Node, was *Topology, out Outcome) {
	old := was.Assignment
	fresh := out.Assignment.Layout.GetGeneration() != old.Layout.GetGeneration()
	anyLost := slices.ContainsFunc(old.Slots, func(s Slot) bool { return nodes[s.Node].ID == "" })
	if fresh && !was.Restart && len(old.Slots) > 0 && !anyLost {
		t.Fatalf("%s was restarted for no reason", out.ID)
	}
	for i, slot := range out.Assignment.Slots {
		n, present := nodes[slot.Node]
		if !fresh && slot == old.Slots[i] {
			if (!present || n.Draining) && out.Why == "" {
				t.Fatalf("%s stays on %s for no reason", out.ID, slot.Node)
			}
			continue
		}
		if !out.Changed || !present || n.Draining || n.Away || n.Platform != platform || n.Occupied[slot.Port] != "" || !slices.Contains(n.Ports, slot.Port) {
			t.Fatalf("%s was given %v on %+v", out.ID, slot, n)
		}
		if !fresh {
			if left, present := nodes[old.Slots[i].Node]; present && !left.Draining || slot.Placement <= old.Slots[i].Placement {
				t.Fatalf("%s moved from %v to %v", out.ID, old.Slots[i], slot)
			}
		}
	}
}

// BenchmarkPlan places 4,000 executors on 1,000 nodes.
func BenchmarkPlan(b *testing.B) {
	var nodes []Node
	for i := range 1000 {
		nodes = append(nodes, newNode(fmt.Sprint("n", i), 4, Resources{800, 16384}))
	}
	chain := func(length, workers int, r Resources) []Topology {
		components := []*pb.Component{newComponent("c0", 4000/length, r)}
		for i := 1; i < length; i++ {
			components = append(components, newComponent(fmt.Sprint("c", i), 4000/length, r, fmt.Sprint("c", i-1)))
		}
		return []Topology{newTopology(b, "t", workers, components)}
	}
	settled := world{nodes, chain(5, 1000, Resources{})}
	settled.plan()
	for _, c := range []struct {
		name string
		world
	}{
		{"workers=1000", world{nodes, chain(5, 1000, Resources{})}},
		{"workers=4000", world{nodes, chain(5, 4000, Resources{})}},
		{"requests", world{nodes, chain(5, 1000, Resources{50, 512})}},
		{"components=2000", world{nodes, chain(2000, 1000, Resources{50, 512})}},
		{"more-workers-to-fit", world{nodes, chain(5, 100, Resources{100, 512})}},
		{"settled", settled},
		{"node-lost", world{nodes[1:], settled.topologies}},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				if out := Plan(c.nodes, c.topologies)[0]; out.Why != "" {
					b.Fatal(out.Why)
				}
			}
		})
	}
}
