package storm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/stormcell-io/stormcell/internal/config"
	"github.com/stormcell-io/stormcell/internal/graph"
	"github.com/stormcell-io/stormcell/internal/runtime"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// A Topology is a graph of spouts and bolts that is being built. Mistakes in it are gathered, and reported together
// once the function that builds it has returned.
type Topology struct {
	// Name is what the topology was submitted as.
	Name string
	// Config holds its settings.
	Config TopologyConfig

	components []*component
	errs       []error
}

// component is a spout or bolt, whatever its types.
type component struct {
	topology *Topology
	spec     *pb.Component
	options  options
	outputs  []interface{ resolve() (*pb.Stream, error) }
	// open makes a task's value and connects it.
	open func(*Task) (runtime.Hooks, error)
}

func (t *Topology) add(name string, spout bool) *component {
	c := &component{topology: t, spec: &pb.Component{Name: name, Spout: spout}, options: options{parallelism: 1, config: config.Values{}}}
	t.components = append(t.components, c)
	return c
}

func (c *component) refuse(err error) {
	if err != nil {
		c.topology.errs = append(c.topology.errs, fmt.Errorf("%s: %w", graph.Title(c.spec), err))
	}
}

// compile builds a topology, and returns it with its merged settings.
func compile(build func(*Topology) error, request *pb.DescribeRequest, submitting bool) (runtime.Program, config.Values, error) {
	t := &Topology{Name: request.GetName()}
	t.Config = newTopologyConfig(request, submitting, func(err error) { t.errs = append(t.errs, err) })
	// The build function's own error is often a consequence of a bad setting, so that comes first.
	err := build(t)
	if err := errors.Join(append(t.errs, err)...); err != nil {
		return runtime.Program{}, t.Config.values, err
	}
	program, err := t.program()
	return program, t.Config.values, err
}

func (t *Topology) program() (runtime.Program, error) {
	if _, err := config.ParseTopology(t.Config.values); err != nil {
		return runtime.Program{}, err
	}
	program := runtime.Program{Graph: new(pb.Graph), Components: map[string]runtime.Component{}}
	slices.SortStableFunc(t.components, func(a, b *component) int { return cmp.Compare(a.spec.GetName(), b.spec.GetName()) })
	for _, c := range t.components {
		program.Graph.Components = append(program.Graph.Components, c.spec)
		program.Components[c.spec.GetName()] = c.resolve()
	}
	if err := errors.Join(t.errs...); err != nil {
		return runtime.Program{}, err
	}
	return program, graph.Validate(program.Graph)
}

// resolve completes the component's description, now that all settings and subscribers are known.
func (c *component) resolve() runtime.Component {
	values := config.Merge(c.topology.Config.values, c.options.config)
	settings, err := config.ParseTopology(values)
	c.refuse(errors.Join(err, c.options.err))

	tasks := cmp.Or(settings.Tasks, c.options.parallelism)
	if settings.MaxTaskParallelism > 0 {
		tasks = min(tasks, settings.MaxTaskParallelism)
	}
	c.spec.Tasks, c.spec.Executors = uint32(tasks), uint32(min(c.options.parallelism, tasks))
	c.spec.Config, c.spec.CpuPercent, c.spec.MemoryMb = c.options.config, settings.CPUPercent, settings.MemoryMB

	for _, output := range c.outputs {
		stream, err := output.resolve()
		c.refuse(err)
		c.spec.Outputs = append(c.spec.Outputs, stream)
	}
	return runtime.Component{Settings: settings, Open: func(rt *runtime.Task) (runtime.Hooks, error) {
		return c.openTask(rt, values, settings)
	}}
}
