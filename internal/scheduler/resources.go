package scheduler

import (
	"math"
	"strconv"

	"github.com/stormcell-io/stormcell/internal/graph"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// Resources is what a node has, or what an executor or worker asks for.
type Resources struct {
	// CPU is in percent of a core.
	CPU      float64
	MemoryMB float64
}

// slack absorbs rounding, so that ten requests of 0.1 fit in 1.
const slack = 1e-6

// Plus returns the sum.
func (r Resources) Plus(o Resources) Resources {
	return Resources{r.CPU + o.CPU, r.MemoryMB + o.MemoryMB}
}

func (r Resources) times(n int) Resources {
	return Resources{r.CPU * float64(n), r.MemoryMB * float64(n)}
}

func (r Resources) minus(o Resources) Resources { return r.Plus(o.times(-1)) }

func (r Resources) within(free Resources) bool {
	return r.CPU <= max(free.CPU, 0)+slack && r.MemoryMB <= max(free.MemoryMB, 0)+slack
}

// weight puts CPU and memory on one scale, as shares of a whole.
func (r Resources) weight(whole Resources) float64 {
	return r.CPU/max(whole.CPU, slack) + r.MemoryMB/max(whole.MemoryMB, slack)
}

func request(c *pb.Component) Resources { return Resources{c.GetCpuPercent(), c.GetMemoryMb()} }

// Demands sums the requests of each worker's executors.
func Demands(g *pb.Graph, layout *pb.Layout) []Resources {
	demands := make([]Resources, layout.GetWorkers())
	var c *pb.Component
	for _, e := range layout.GetExecutors() {
		if c.GetName() != e.GetComponent() {
			c = graph.Find(g, e.GetComponent())
		}
		demands[e.GetWorker()] = demands[e.GetWorker()].Plus(request(c))
	}
	return demands
}

// MemoryShare is the memory in MB that a worker may count on: what it asked for, or else an equal part of its node's.
func MemoryShare(demand Resources, node *pb.Node) float64 {
	if demand.MemoryMB > 0 {
		return demand.MemoryMB
	}
	return node.GetMemoryMb() / float64(max(len(node.GetPorts()), 1))
}

func formatMemory(mb float64) string {
	if mb >= 1024 {
		return formatAmount(mb/1024) + " GiB"
	}
	return formatAmount(mb) + " MiB"
}

func formatCPU(percent float64) string { return formatAmount(percent) + "% CPU" }

func formatAmount(x float64) string {
	return strconv.FormatFloat(math.Round(max(x, 0)*100)/100, 'f', -1, 64)
}
