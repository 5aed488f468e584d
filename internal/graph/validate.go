package graph

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// Limits on a graph.
const (
	MaxComponents = 2000
	MaxStreams    = 256 // inputs, and outputs, of one component
	MaxStates     = 256 // of one component
	MaxTasks      = 65535
	MaxNameBytes  = 128
)

// CheckName refuses a name that could not be shown in a table or told apart from the system's own.
// what is such as "topology", "component" or "stream".
func CheckName(what, name string) error {
	switch {
	case name == "":
		return fmt.Errorf("a %s has no name: give it one", what)
	case len(name) > MaxNameBytes:
		return fmt.Errorf("%s name %.20q... is longer than %d bytes: shorten it", what, name, MaxNameBytes)
	case strings.HasPrefix(name, "__"):
		return fmt.Errorf("%s name %q starts with __, which is reserved: rename it", what, name)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return fmt.Errorf("%s name %q has characters that cannot be printed: rename it", what, name)
	}
	return nil
}

// Validate returns the first thing that is wrong with a graph.
func Validate(g *pb.Graph) error {
	components := g.GetComponents()
	if len(components) > MaxComponents {
		return fmt.Errorf("the topology has %d components and the limit is %d: split it up", len(components), MaxComponents)
	}
	if !slices.ContainsFunc(components, (*pb.Component).GetSpout) {
		return errors.New("the topology has no spout: add one")
	}
	for i, c := range components {
		if err := CheckName("component", c.GetName()); err != nil {
			return err
		}
		if i > 0 && components[i-1].GetName() == c.GetName() {
			return fmt.Errorf("two components are named %q: rename one", c.GetName())
		}
		if i > 0 && components[i-1].GetName() > c.GetName() {
			return errors.New("the graph's components are not sorted by name")
		}
	}
	for _, c := range components {
		if err := validateComponent(g, c); err != nil {
			return fmt.Errorf("%s: %w", Title(c), err)
		}
	}
	if loop := findLoop(g); loop != nil {
		return fmt.Errorf("the streams form a loop, %s, which could deadlock: remove one of its inputs", strings.Join(loop, " -> "))
	}
	_, err := Executors(g, nil)
	return err
}

// Title names a component for a message, as in `bolt "count"`.
func Title(c *pb.Component) string {
	if c.GetSpout() {
		return fmt.Sprintf("spout %q", c.GetName())
	}
	return fmt.Sprintf("bolt %q", c.GetName())
}

func validateComponent(g *pb.Graph, c *pb.Component) error {
	switch {
	case c.GetExecutors() < 1 || c.GetExecutors() > c.GetTasks() || c.GetTasks() > MaxTasks:
		return fmt.Errorf("%d executors cannot run %d tasks: have from 1 to %d tasks, and no more executors", c.GetExecutors(), c.GetTasks(), MaxTasks)
	case !isAmount(c.GetCpuPercent()) || !isAmount(c.GetMemoryMb()):
		return fmt.Errorf("it asks for %v%% of a core and %v MB: ask for zero or more", c.GetCpuPercent(), c.GetMemoryMb())
	case len(c.GetInputs()) > MaxStreams || len(c.GetOutputs()) > MaxStreams:
		return fmt.Errorf("it has more than %d inputs or outputs: split it up", MaxStreams)
	case c.GetSpout() && len(c.GetInputs()) > 0:
		return errors.New("a spout takes no input: make it a bolt")
	case !c.GetSpout() && len(c.GetInputs()) == 0:
		return errors.New("it has no input: subscribe it to a stream")
	}
	for _, s := range c.GetOutputs() {
		if err := CheckName("stream", s.GetName()); err != nil {
			return err
		}
		if findStream(c, s.GetName()) != s {
			return fmt.Errorf("two of its streams are named %q: rename one", s.GetName())
		}
	}
	for _, in := range c.GetInputs() {
		if err := validateInput(g, in); err != nil {
			return err
		}
	}
	return validateStates(g, c.GetStates())
}

func validateStates(g *pb.Graph, states []*pb.StateSpec) error {
	switch {
	case len(states) > MaxStates:
		return fmt.Errorf("it has more than %d states: split it up", MaxStates)
	case len(states) > 0 && !g.GetEpochs():
		return errors.New("it has state, but the topology has no epochs to save it in")
	}
	for i, s := range states {
		if err := CheckName("state", s.GetName()); err != nil {
			return err
		}
		if slices.ContainsFunc(states[:i], func(other *pb.StateSpec) bool { return other.GetName() == s.GetName() }) {
			return fmt.Errorf("two of its states are named %q: rename one", s.GetName())
		}
		if s.GetSchema() == "" {
			return fmt.Errorf("its state %q has no schema", s.GetName())
		}
	}
	return nil
}

func isAmount(x float64) bool { return x >= 0 && !math.IsInf(x, 1) }

func validateInput(g *pb.Graph, in *pb.Input) error {
	source := Find(g, in.GetComponent())
	if source == nil {
		return fmt.Errorf("it reads from %q, but there is no such component: choose from %s", in.GetComponent(), strings.Join(Names(g), ", "))
	}
	if findStream(source, in.GetStream()) == nil {
		return fmt.Errorf("it reads the stream %q, which %s does not declare", in.GetStream(), Title(source))
	}
	if _, known := pb.Grouping_name[int32(in.GetGrouping())]; !known || in.GetGrouping() == pb.Grouping_GROUPING_UNSPECIFIED {
		return fmt.Errorf("its input from %s has no grouping: give it one", Title(source))
	}
	return nil
}

func findStream(c *pb.Component, name string) *pb.Stream {
	for _, s := range c.GetOutputs() {
		if s.GetName() == name {
			return s
		}
	}
	return nil
}

// findLoop returns the components of some loop in the direction of flow, with the first repeated at the end.
func findLoop(g *pb.Graph) []string {
	cleared := map[string]bool{}
	var path []string
	var visit func(name string) []string
	visit = func(name string) []string {
		if cleared[name] {
			return nil
		}
		if i := slices.Index(path, name); i >= 0 {
			loop := append(slices.Clone(path[i:]), name)
			slices.Reverse(loop)
			return loop
		}
		path = append(path, name)
		for _, in := range Find(g, name).GetInputs() {
			if loop := visit(in.GetComponent()); loop != nil {
				return loop
			}
		}
		path = path[:len(path)-1]
		cleared[name] = true
		return nil
	}
	for _, c := range g.GetComponents() {
		if loop := visit(c.GetName()); loop != nil {
			return loop
		}
	}
	return nil
}
