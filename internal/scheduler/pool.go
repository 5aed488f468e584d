package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// pool is the cluster's nodes and what a plan has given out so far.
type pool struct {
	nodes []*node // by id
	byID  map[string]*node
}

type node struct {
	Node
	free  Resources
	taken map[uint32]bool
}

func newPool(nodes []Node) *pool {
	p := &pool{byID: make(map[string]*node, len(nodes))}
	for _, n := range nodes {
		p.byID[n.ID] = &node{Node: n, free: n.Capacity, taken: map[uint32]bool{}}
		p.nodes = append(p.nodes, p.byID[n.ID])
	}
	slices.SortFunc(p.nodes, func(a, b *node) int { return strings.Compare(a.ID, b.ID) })
	return p
}

func (n *node) runs(t *Topology) bool { return n.Platform == t.Platform && n.Protocol == t.Protocol }

func (p *pool) hold(t *Topology, a Assignment) {
	for w, demand := range Demands(t.Graph, a.Layout) {
		if n := p.byID[a.Slots[w].Node]; n != nil {
			n.free = n.free.minus(demand)
			n.taken[a.Slots[w].Port] = true
		}
	}
}

func (p *pool) release(t *Topology, a Assignment) {
	for w, demand := range Demands(t.Graph, a.Layout) {
		if n := p.byID[a.Slots[w].Node]; n != nil {
			n.free = n.free.Plus(demand)
			delete(n.taken, a.Slots[w].Port)
		}
	}
}

// awaited says what may soon give the topology more room, if anything.
func (p *pool) awaited(t *Topology) string {
	for _, n := range p.nodes {
		if n.Draining || !n.runs(t) {
			continue
		}
		for _, port := range n.Ports {
			switch occupant := n.Occupied[port]; {
			case n.taken[port]:
			case n.Away:
				return fmt.Sprintf("waiting for node %s to reconnect", n.ID)
			case n.Clearing && occupant != "" && occupant != t.ID:
				return fmt.Sprintf("waiting for node %s to stop an old worker", n.ID)
			}
		}
	}
	return ""
}

// room is what one node can offer a topology.
type room struct {
	node    string
	free    Resources
	ports   []uint32
	workers int  // of this topology
	known   bool // it has run the topology, and so has its program
}

// rooms lists the nodes that have a slot for the topology.
func (p *pool) rooms(t *Topology) []room {
	var rooms []room
	for _, n := range p.nodes {
		if n.Away || n.Draining || !n.runs(t) {
			continue
		}
		// Its own ports come first: there the supervisor ends the old worker before it starts the new one.
		var own, empty []uint32
		for _, port := range n.Ports {
			switch occupant := n.Occupied[port]; {
			case n.taken[port]:
			case occupant == "":
				empty = append(empty, port)
			case occupant == t.ID:
				own = append(own, port)
			}
		}
		if len(own)+len(empty) > 0 {
			rooms = append(rooms, room{node: n.ID, free: n.free, ports: slices.Concat(own, empty), known: len(own) > 0})
		}
	}
	return rooms
}

func freeSlots(rooms []room) (slots int) {
	for _, r := range rooms {
		slots += len(r.ports)
	}
	return slots
}

// place returns slots with new ones for the given workers, if all of them fit. It takes nothing from the pool.
func (p *pool) place(t *Topology, demands []Resources, slots []Slot, workers []int) ([]Slot, bool) {
	var whole Resources
	for _, d := range demands {
		whole = whole.Plus(d)
	}
	largestFirst := slices.Clone(workers)
	slices.SortStableFunc(largestFirst, func(a, b int) int { return cmp.Compare(demands[b].weight(whole), demands[a].weight(whole)) })

	present := map[string]int{}
	var placement uint64
	for _, s := range slots {
		present[s.Node]++
	}
	for _, s := range t.Assignment.Slots {
		placement = max(placement, s.Placement)
	}
	rooms := p.rooms(t)
	for i := range rooms {
		rooms[i].workers = present[rooms[i].node]
	}

	tighter := func(a, b *room) bool { return a.free.weight(whole) < b.free.weight(whole) }
	// Spreading can strand capacity that a later worker needs; packing is the second try.
	for _, better := range []func(a, b *room) bool{emptier, tighter} {
		rooms, slots, placed := slices.Clone(rooms), slices.Clone(slots), 0
		for _, w := range largestFirst {
			r := best(rooms, demands[w], better)
			if r == nil {
				break
			}
			slots[w] = Slot{r.node, r.ports[0], placement + 1}
			r.ports, r.free = r.ports[1:], r.free.minus(demands[w])
			r.workers++
			placed++
		}
		if placed == len(workers) {
			return slots, true
		}
	}
	return nil, false
}

func best(rooms []room, demand Resources, better func(a, b *room) bool) *room {
	var found *room
	for i := range rooms {
		if r := &rooms[i]; len(r.ports) > 0 && (found == nil || better(r, found)) && demand.within(r.free) {
			found = r
		}
	}
	return found
}

// emptier spreads a topology over the nodes, and topologies over the cluster.
func emptier(a, b *room) bool {
	switch {
	case a.workers != b.workers:
		return a.workers < b.workers
	case len(a.ports) != len(b.ports):
		return len(a.ports) > len(b.ports)
	}
	return a.known && !b.known
}
