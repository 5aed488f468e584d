package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/stormcell-io/stormcell/internal/graph"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// TestStories runs the scripts in testdata; -rewrite regenerates their output. Each command is followed by a plan.
//
//	nodes               one "ID SLOTS [key=value...]" a line, which adds or replaces that node
//	lose ID
//	submit ID workers=N one "NAME EXECUTORS [from=A,B] [cpu=N] [mem=N]" a line
//	rebalance ID workers=N
//	kill ID
func TestStories(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		var w world
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var id string
			if len(d.CmdArgs) > 0 {
				id = d.CmdArgs[0].Key
			}
			switch d.Cmd {
			case "nodes":
				for line := range strings.Lines(d.Input) {
					n := parseNode(line)
					w.lose(n.ID)
					w.nodes = append(w.nodes, n)
				}
			case "lose":
				w.lose(id)
			case "submit":
				var workers int
				d.ScanArgs(t, "workers", &workers)
				w.topologies = append(w.topologies, newTopology(t, id, workers, parseGraph(d.Input)))
			case "rebalance":
				d.ScanArgs(t, "workers", &w.find(id).Workers)
				w.find(id).Restart = true
			case "kill":
				w.topologies = slices.DeleteFunc(w.topologies, func(t Topology) bool { return t.ID == id })
			default:
				t.Fatalf("unknown command %s", d.Cmd)
			}
			return w.tell(w.plan())
		})
	})
}

// world is a cluster whose plans are carried out.
type world struct {
	nodes      []Node
	topologies []Topology
}

func (w *world) lose(id string) {
	w.nodes = slices.DeleteFunc(w.nodes, func(n Node) bool { return n.ID == id })
}

func (w *world) find(id string) *Topology {
	return &w.topologies[slices.IndexFunc(w.topologies, func(t Topology) bool { return t.ID == id })]
}

func (w *world) plan() []Outcome {
	outcomes := Plan(w.nodes, w.topologies)
	for _, out := range outcomes {
		t := w.find(out.ID)
		t.Assignment, t.Restart = out.Assignment, t.Restart && out.Deferred
	}
	return outcomes
}

func (w *world) tell(outcomes []Outcome) string {
	var b strings.Builder
	for _, out := range outcomes {
		if out.Changed {
			fmt.Fprintf(&b, "%s: generation %d\n", out.ID, out.Assignment.Layout.GetGeneration())
			for i, slot := range out.Assignment.Slots {
				fmt.Fprintf(&b, "  %s:%d #%d", slot.Node, slot.Port, slot.Placement)
				for _, e := range out.Assignment.Layout.GetExecutors() {
					if int(e.GetWorker()) == i {
						fmt.Fprintf(&b, " %s", e.GetComponent())
					}
				}
				b.WriteByte('\n')
			}
		}
		if why := cmp.Or(out.Why, w.find(out.ID).Remark()); why != "" {
			fmt.Fprintf(&b, "%s: %s\n", out.ID, why)
		}
	}
	return cmp.Or(b.String(), "nothing moves\n")
}

const platform = "linux/amd64"

func parseLine(line string) (name string, n int, options map[string]string) {
	fields := strings.Fields(line)
	options = map[string]string{}
	for _, field := range fields[2:] {
		key, value, _ := strings.Cut(field, "=")
		options[key] = cmp.Or(value, "yes")
	}
	return fields[0], int(number(fields[1])), options
}

func number(text string) float64 {
	x, _ := strconv.ParseFloat(text, 64)
	return x
}

func parseNode(line string) Node {
	id, slots, o := parseLine(line)
	n := newNode(id, slots, Resources{number(cmp.Or(o["cpu"], "400")), number(cmp.Or(o["mem"], "4096"))})
	n.Platform, n.Protocol = cmp.Or(o["platform"], platform), uint32(number(cmp.Or(o["protocol"], "1")))
	n.Draining, n.Away, n.Clearing = o["draining"] != "", o["away"] != "", o["clearing"] != ""
	if o["occupant"] != "" {
		n.Occupied = map[uint32]string{n.Ports[0]: o["occupant"]}
	}
	return n
}

func newNode(id string, slots int, capacity Resources) Node {
	n := Node{ID: id, Capacity: capacity, Platform: platform, Protocol: 1}
	for i := range slots {
		n.Ports = append(n.Ports, uint32(6700+i))
	}
	return n
}

func parseGraph(text string) []*pb.Component {
	var components []*pb.Component
	for line := range strings.Lines(text) {
		name, executors, o := parseLine(line)
		components = append(components, newComponent(name, executors, Resources{number(o["cpu"]), number(o["mem"])},
			strings.FieldsFunc(o["from"], func(r rune) bool { return r == ',' })...))
	}
	return components
}

func newComponent(name string, executors int, r Resources, from ...string) *pb.Component {
	c := &pb.Component{
		Name: name, Spout: len(from) == 0, Executors: uint32(executors), Tasks: uint32(executors),
		CpuPercent: r.CPU, MemoryMb: r.MemoryMB, Outputs: []*pb.Stream{{Name: "default"}},
	}
	for _, source := range from {
		c.Inputs = append(c.Inputs, &pb.Input{Component: source, Stream: "default", Grouping: pb.Grouping_GROUPING_SHUFFLE})
	}
	return c
}

type fataler interface{ Fatal(args ...any) }

func newTopology(t fataler, id string, workers int, components []*pb.Component) Topology {
	slices.SortFunc(components, func(a, b *pb.Component) int { return strings.Compare(a.GetName(), b.GetName()) })
	g := &pb.Graph{Components: components}
	if err := graph.Validate(g); err != nil {
		t.Fatal(err)
	}
	executors, err := graph.Executors(g, nil)
	if err != nil {
		t.Fatal(err)
	}
	return Topology{ID: id, Graph: g, Executors: executors, Workers: workers, Platform: platform, Protocol: 1}
}
