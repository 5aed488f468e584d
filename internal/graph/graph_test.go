package graph

import (
	"fmt"
	"math"
	"strings"
	"testing"

	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

func sample() *pb.Graph {
	out := func() []*pb.Stream { return []*pb.Stream{{Name: "default", Type: "string"}} }
	return &pb.Graph{Components: []*pb.Component{
		{Name: "count", Executors: 2, Tasks: 5, Outputs: out(), Inputs: []*pb.Input{from("words")}},
		{Name: "words", Spout: true, Executors: 2, Tasks: 2, Outputs: out()},
	}}
}

func from(component string) *pb.Input {
	return &pb.Input{Component: component, Stream: "default", Grouping: pb.Grouping_GROUPING_SHUFFLE}
}

func TestExecutors(t *testing.T) {
	for _, c := range []struct {
		counts map[string]uint32
		want   string
	}{
		{nil, "count[1-3] count[4-5] words[6-6] words[7-7]"},
		{map[string]uint32{"count": 3, "words": 1}, "count[1-2] count[3-4] count[5-5] words[6-7]"},
		{map[string]uint32{"count": 1, "words": 3}, "count[1-5] words[6-6] words[7-7] words[8-8]"},
		{map[string]uint32{"cuont": 1}, `there is no component "cuont": choose from count, words`},
		{map[string]uint32{"count": 0}, "cannot have 0 executors"},
		{map[string]uint32{"count": MaxTasks}, "past the limit"},
	} {
		executors, err := Executors(sample(), c.counts)
		var got []string
		for _, e := range executors {
			got = append(got, fmt.Sprintf("%s[%d-%d]", e.GetComponent(), e.GetFirstTask(), e.GetLastTask()))
		}
		if strings.Join(got, " ") != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%v: got %v, %v; want %s", c.counts, got, err, c.want)
		}
	}
}

func TestValidate(t *testing.T) {
	if err := Validate(sample()); err != nil {
		t.Fatal(err)
	}
	for want, spoil := range map[string]func(count, words *pb.Component){
		"has no spout":           func(_, words *pb.Component) { words.Spout = false },
		"two components":         func(count, _ *pb.Component) { count.Name = "words" },
		"not sorted":             func(count, _ *pb.Component) { count.Name = "zz" },
		"reserved":               func(count, _ *pb.Component) { count.Name = "__count" },
		"cannot be printed":      func(count, _ *pb.Component) { count.Name = "a\x1b[2J" },
		"longer than":            func(count, _ *pb.Component) { count.Name = strings.Repeat("a", MaxNameBytes+1) },
		"cannot run 5 tasks":     func(count, _ *pb.Component) { count.Executors = 6 },
		"zero or more":           func(count, _ *pb.Component) { count.MemoryMb = math.NaN() },
		"has no input":           func(count, _ *pb.Component) { count.Inputs = nil },
		"a spout takes no input": func(_, words *pb.Component) { words.Inputs = []*pb.Input{from("count")} },
		"no such component":      func(count, _ *pb.Component) { count.Inputs[0].Component = "wrods" },
		"does not declare":       func(count, _ *pb.Component) { count.Inputs[0].Stream = "other" },
		"has no grouping":        func(count, _ *pb.Component) { count.Inputs[0].Grouping = 99 },
		"loop, count -> count":   func(count, _ *pb.Component) { count.Inputs = append(count.Inputs, from("count")) },
		"two of its streams":     func(count, _ *pb.Component) { count.Outputs = append(count.Outputs, &pb.Stream{Name: "default"}) },
	} {
		g := sample()
		spoil(g.GetComponents()[0], g.GetComponents()[1])
		if err := Validate(g); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func stateful(keyed bool) *pb.Graph {
	g := sample()
	g.Epochs, g.Components[0].States = true, []*pb.StateSpec{{Name: "counts", Schema: "s", Keyed: keyed}}
	return g
}

func TestOnlyKeyedStateGainsTasks(t *testing.T) {
	if executors, err := Executors(stateful(true), map[string]uint32{"count": 6}); err != nil || Tasks(executors)["count"] != 6 {
		t.Errorf("got %v, %v", executors, err)
	}
	if _, err := Executors(stateful(false), map[string]uint32{"count": 5}); err != nil {
		t.Error(err)
	}
	if _, err := Executors(stateful(false), map[string]uint32{"count": 6}); err == nil || !strings.Contains(err.Error(), `"counts" is not keyed`) {
		t.Errorf("got %v", err)
	}
}

func TestStatesAreValidatedAndFingerprinted(t *testing.T) {
	if err := Validate(stateful(true)); err != nil || Fingerprint(stateful(true)) == Fingerprint(stateful(false)) {
		t.Errorf("keying makes no difference, or: %v", err)
	}
	for want, spoil := range map[string]func(g *pb.Graph, count *pb.Component){
		"no epochs":         func(g *pb.Graph, _ *pb.Component) { g.Epochs = false },
		"has no name":       func(_ *pb.Graph, c *pb.Component) { c.States[0].Name = "" },
		"has no schema":     func(_ *pb.Graph, c *pb.Component) { c.States[0].Schema = "" },
		"two of its states": func(_ *pb.Graph, c *pb.Component) { c.States = append(c.States, c.GetStates()[0]) },
	} {
		g := stateful(true)
		spoil(g, g.GetComponents()[0])
		if err := Validate(g); err == nil || !strings.Contains(err.Error(), want) || Fingerprint(g) == Fingerprint(stateful(true)) {
			t.Errorf("got %v, want %q and another fingerprint", err, want)
		}
	}
}

func TestFingerprintFollowsWiringAlone(t *testing.T) {
	g := sample()
	before := Fingerprint(g)
	g.Components[0].Executors = 5
	if Fingerprint(g) != before {
		t.Error("parallelism changed the fingerprint")
	}
	g.Components[1].Outputs[0].Type = "int"
	if Fingerprint(g) == before {
		t.Error("a stream's type did not change the fingerprint")
	}
}
