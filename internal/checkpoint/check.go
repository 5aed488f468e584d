package checkpoint

import (
	"fmt"
	"slices"

	"github.com/stormcell-io/stormcell/internal/graph"
	"github.com/stormcell-io/stormcell/internal/state"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// Check says why a program with that graph could not read the state in m. tasks gives the components' task counts;
// one that it leaves out has the graph's.
func Check(m *pb.Manifest, g *pb.Graph, tasks map[string]int) error {
	for _, part := range m.GetParts() {
		if err := checkPart(part, g, tasks); err != nil {
			return fmt.Errorf("%w, or discard all state with submit --fresh", err)
		}
	}
	return nil
}

func checkPart(part *pb.Part, g *pb.Graph, tasks map[string]int) error {
	c, stored := graph.Find(g, part.GetComponent()), part.GetState()
	switch {
	case c == nil:
		return fmt.Errorf("component %q has saved state, but the program has none of that name: keep the name", part.GetComponent())
	case stored.GetName() == "" && !c.GetPrepares():
		return fmt.Errorf("%s has saved a position or pending output, but has no Prepare method now: keep it", graph.Title(c))
	case stored.GetName() == "":
		return nil
	}

	what := fmt.Sprintf("state %q of %s", stored.GetName(), graph.Title(c))
	i := slices.IndexFunc(c.GetStates(), func(s *pb.StateSpec) bool { return s.GetName() == stored.GetName() })
	if i < 0 {
		return fmt.Errorf("%s is saved, but no field holds it now: tag a renamed field with `state:%q`", what, stored.GetName())
	}
	wanted := c.GetStates()[i]
	if err := state.Compatible(stored.GetSchema(), wanted.GetSchema()); err != nil {
		return fmt.Errorf("%s cannot be read as its new type (%w): keep the old type", what, err)
	}
	count, given := tasks[c.GetName()]
	if !given {
		count = int(c.GetTasks())
	}
	switch {
	case stored.GetKeyed() && !wanted.GetKeyed():
		return fmt.Errorf("%s is filed by key, but no input is grouped by key now: keep the grouping", what)
	case !stored.GetKeyed() && wanted.GetKeyed():
		return fmt.Errorf("%s belongs to its tasks, but an input is grouped by key now: keep the grouping", what)
	case !stored.GetKeyed() && count != int(part.GetTasks()):
		return fmt.Errorf("%s is not filed by key, so it cannot move from %d tasks to %d: keep %[2]d tasks", what, part.GetTasks(), count)
	}
	return nil
}
