package runtime

import (
	"fmt"
	"slices"

	"github.com/stormcell-io/stormcell/internal/graph"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// place is an executor anywhere in the topology.
type place struct {
	index       int // in the layout
	component   *pb.Component
	first, last int // task ids
	worker      int
	firstLedger int // of a spout, which has one for each task and stream
}

// atlas answers questions about where things run. It never changes.
type atlas struct {
	graph       *pb.Graph
	places      []*place
	byComponent map[string][]*place
	taskCounts  map[string]int // by component
	byTask      []*place       // by id
	byLedger    []*place       // by number
}

func newAtlas(g *pb.Graph, layout *pb.Layout) (*atlas, error) {
	a := &atlas{
		graph: g, byComponent: map[string][]*place{}, taskCounts: graph.Tasks(layout.GetExecutors()),
		byTask: []*place{nil}, byLedger: []*place{nil},
	}
	for i, e := range layout.GetExecutors() {
		p := &place{
			index: i, component: graph.Find(g, e.GetComponent()), worker: int(e.GetWorker()),
			first: int(e.GetFirstTask()), last: int(e.GetLastTask()), firstLedger: len(a.byLedger),
		}
		if p.component == nil || p.first != len(a.byTask) || p.last < p.first || p.last > graph.MaxTasks || e.GetWorker() >= layout.GetWorkers() {
			return nil, fmt.Errorf("the layout does not fit the program at executor %d, of %q: submit the topology again", i, e.GetComponent())
		}
		a.places = append(a.places, p)
		a.byComponent[e.GetComponent()] = append(a.byComponent[e.GetComponent()], p)
		for range p.last - p.first + 1 {
			a.byTask = append(a.byTask, p)
			if p.component.GetSpout() {
				a.byLedger = append(a.byLedger, slices.Repeat([]*place{p}, len(p.component.GetOutputs()))...)
			}
		}
	}
	return a, nil
}

// tasksOf returns the ids of a component's tasks, in order.
func (a *atlas) tasksOf(component string) []int {
	var ids []int
	for _, p := range a.byComponent[component] {
		for id := p.first; id <= p.last; id++ {
			ids = append(ids, id)
		}
	}
	return ids
}

// senders returns the executors that feed a component.
func (a *atlas) senders(c *pb.Component) []*place {
	return a.placesWhere(func(source *pb.Component) bool { return reads(c, source) })
}

// receivers returns the executors that a component feeds.
func (a *atlas) receivers(c *pb.Component) []*place {
	return a.placesWhere(func(bolt *pb.Component) bool { return reads(bolt, c) })
}

// spoutsAbove returns the spout executors whose trees can reach a worker.
func (a *atlas) spoutsAbove(worker int) []*place {
	var hosted []string
	for _, p := range a.places {
		if p.worker == worker {
			hosted = append(hosted, p.component.GetName())
		}
	}
	upstream := graph.Upstream(a.graph, hosted...)
	return a.placesWhere(func(c *pb.Component) bool { return c.GetSpout() && upstream[c.GetName()] })
}

// descendants returns the executors that a spout's trees can reach.
func (a *atlas) descendants(spout *pb.Component) []*place {
	return a.placesWhere(func(c *pb.Component) bool { return graph.Upstream(a.graph, c.GetName())[spout.GetName()] })
}

func (a *atlas) placesWhere(match func(*pb.Component) bool) []*place {
	var places []*place
	for _, c := range a.graph.GetComponents() {
		if match(c) {
			places = append(places, a.byComponent[c.GetName()]...)
		}
	}
	return places
}

func reads(bolt, source *pb.Component) bool {
	return slices.ContainsFunc(bolt.GetInputs(), func(in *pb.Input) bool { return in.GetComponent() == source.GetName() })
}

// window returns how many batches each sender may have under way to one executor of a bolt.
func (a *atlas) window(bolt *pb.Component) int {
	return min(max(64/len(a.senders(bolt)), 2), 16)
}
