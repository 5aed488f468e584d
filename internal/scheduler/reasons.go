package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stormcell-io/stormcell/internal/graph"
)

// whyUnplaced explains why no layout of a topology fits.
func (p *pool) whyUnplaced(t *Topology) string {
	rooms := p.rooms(t)
	if len(rooms) == 0 {
		return p.whyNoSlot(t)
	}
	s := newShape(t.Graph, t.Executors)
	return cmp.Or(s.shortage(rooms), fmt.Sprintf(
		"its %d executors need %s, and no even division of them fits the %s: add a node or lower their requests",
		len(t.Executors), formatRequest(s.total), count(freeSlots(rooms), "free slot")))
}

// whyStuck explains why these workers cannot all leave their nodes.
func (p *pool) whyStuck(t *Topology, workers []int) string {
	stuck := fmt.Sprintf("%s cannot leave %s: ", count(len(workers), "worker"), t.Assignment.Slots[workers[0]].Node)
	rooms := p.rooms(t)
	switch slots := freeSlots(rooms); {
	case slots == 0:
		return stuck + p.whyNoSlot(t)
	case slots < len(workers):
		return stuck + fmt.Sprintf("the other nodes have %s: add a node, or rebalance to fewer workers", count(slots, "free slot"))
	}
	demands := Demands(t.Graph, t.Assignment.Layout)
	for _, w := range workers {
		if why := tooLarge(fmt.Sprintf("worker %d", w), demands[w], rooms); why != "" {
			return stuck + why
		}
	}
	return stuck + "the other nodes lack the CPU or memory for all of them: add a node"
}

// whyNoSlot counts the nodes by what rules each out.
func (p *pool) whyNoSlot(t *Topology) string {
	if len(p.nodes) == 0 {
		return "the cluster has no nodes: start a supervisor"
	}
	var causes []string
	counts := map[string]int{}
	remedy := "build the program to match, or add a node that can run it"
	for _, n := range p.nodes {
		var cause string
		switch {
		case n.Platform != t.Platform:
			cause = fmt.Sprintf("on %s, not %s", n.Platform, t.Platform)
		case n.Protocol != t.Protocol:
			cause = fmt.Sprintf("on protocol %d, not %d", n.Protocol, t.Protocol)
		case n.Draining:
			cause = "draining"
		case n.Away:
			cause = "out of touch"
		default:
			cause = "full"
		}
		if n.runs(t) {
			remedy = "add a node or kill a topology"
		}
		if counts[cause]++; counts[cause] == 1 {
			causes = append(causes, cause)
		}
	}
	for i, cause := range causes {
		causes[i] = count(counts[cause], "node") + " " + cause
	}
	return fmt.Sprintf("no free slot (%s): %s", strings.Join(causes, "; "), remedy)
}

// shortage names what rules out every layout, if that is plain without trying them.
func (s *shape) shortage(rooms []room) string {
	if len(rooms) == 0 {
		return "no free slot"
	}
	for _, p := range s.parts {
		if why := tooLarge(graph.Title(p.Component), request(p.Component), rooms); why != "" {
			return why
		}
	}
	var free Resources
	for _, r := range rooms {
		free = free.Plus(Resources{max(r.free.CPU, 0), max(r.free.MemoryMB, 0)})
	}
	for _, m := range measures {
		if need, have := m.of(s.total), m.of(free); need > have+slack {
			return fmt.Sprintf("its executors need %s in all; the nodes with a free slot have %s free: add a node or lower their %s",
				m.format(need), m.format(have), m.name)
		}
	}
	return ""
}

// tooLarge explains why a request fits in none of the rooms, if that is so.
func tooLarge(what string, need Resources, rooms []room) string {
	if slices.ContainsFunc(rooms, func(r room) bool { return need.within(r.free) }) {
		return ""
	}
	for _, m := range measures {
		r := slices.MaxFunc(rooms, func(a, b room) int { return cmp.Compare(m.of(a.free), m.of(b.free)) })
		if m.of(need) > max(m.of(r.free), 0)+slack {
			return fmt.Sprintf("%s needs %s; the roomiest node, %s, has %s free: add a node or lower its %s",
				what, m.format(m.of(need)), r.node, m.format(m.of(r.free)), m.name)
		}
	}
	return fmt.Sprintf("%s needs %s, and no node has both free: add a node or lower its requests", what, formatRequest(need))
}

var measures = []struct {
	name   string
	of     func(Resources) float64
	format func(float64) string
}{
	{"memory", func(r Resources) float64 { return r.MemoryMB }, formatMemory},
	{"CPU", func(r Resources) float64 { return r.CPU }, formatCPU},
}

func formatRequest(r Resources) string {
	var amounts []string
	for _, m := range measures {
		if m.of(r) > 0 {
			amounts = append(amounts, m.format(m.of(r)))
		}
	}
	return strings.Join(amounts, " and ")
}

func count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
