package graph

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// Executors numbers the tasks of a valid graph from 1 and cuts each component's into runs that differ in length by
// at most one, the longer first. All are left on worker 0.
//
// counts replaces the number of executors of some components. One with more executors than tasks gains tasks, unless it
// has state that belongs to its tasks.
func Executors(g *pb.Graph, counts map[string]uint32) ([]*pb.Executor, error) {
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if Find(g, name) == nil {
			return nil, fmt.Errorf("there is no component %q: choose from %s", name, strings.Join(Names(g), ", "))
		}
		if n := counts[name]; n < 1 || n > MaxTasks {
			return nil, fmt.Errorf("component %q cannot have %d executors: choose from 1 to %d", name, n, MaxTasks)
		}
	}
	var executors []*pb.Executor
	var last, ledgers uint32
	for _, c := range g.GetComponents() {
		n, ok := counts[c.GetName()]
		if !ok {
			n = c.GetExecutors()
		}
		tasks := max(c.GetTasks(), n)
		if i := slices.IndexFunc(c.GetStates(), func(s *pb.StateSpec) bool { return !s.GetKeyed() }); i >= 0 && tasks > c.GetTasks() {
			return nil, fmt.Errorf("%s cannot have %d executors: its state %q is not keyed, so it belongs to its %d tasks and cannot be split: ask for at most %[4]d, or group its input by a key",
				Title(c), n, c.GetStates()[i].GetName(), c.GetTasks())
		}
		if c.GetSpout() {
			ledgers += tasks * uint32(len(c.GetOutputs()))
		}
		if last+tasks > MaxTasks || ledgers > MaxTasks {
			return nil, fmt.Errorf("component %q takes the topology past the limit of %d tasks, where a spout's tasks count once for each stream: lower the parallelism", c.GetName(), MaxTasks)
		}
		for i := range n {
			size := tasks / n
			if i < tasks%n {
				size++
			}
			executors = append(executors, &pb.Executor{Component: c.GetName(), FirstTask: last + 1, LastTask: last + size})
			last += size
		}
	}
	return executors, nil
}

// Tasks counts the tasks of each component.
func Tasks(executors []*pb.Executor) map[string]int {
	tasks := map[string]int{}
	for _, e := range executors {
		tasks[e.GetComponent()] += int(e.GetLastTask() - e.GetFirstTask() + 1)
	}
	return tasks
}
