package scheduler

import (
	"cmp"
	"maps"
	"slices"

	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// shape is a topology's components as a layout sees them.
type shape struct {
	parts []part // in the graph's order, which is that of task ids
	flow  []int  // the parts, each chain followed to its end before the next begins
	total Resources
}

type part struct {
	*pb.Component
	executors  []*pb.Executor
	neighbours []int
}

// A division spreads each part evenly: every worker gets executors/workers of it, so all there is to choose is which
// workers get one of the remainder.
type division struct {
	workers int
	extras  [][]int // by part
}

func newShape(g *pb.Graph, executors []*pb.Executor) *shape {
	s := &shape{parts: make([]part, len(g.GetComponents()))}
	index := map[string]int{}
	for i, c := range g.GetComponents() {
		index[c.GetName()], s.parts[i].Component = i, c
	}
	for _, e := range executors {
		p := &s.parts[index[e.GetComponent()]]
		p.executors = append(p.executors, e)
		s.total = s.total.Plus(request(p.Component))
	}
	readers := make([][]int, len(s.parts))
	for i, p := range s.parts {
		for _, in := range p.GetInputs() {
			source := index[in.GetComponent()]
			readers[source] = append(readers[source], i)
			s.parts[source].neighbours = append(s.parts[source].neighbours, i)
			s.parts[i].neighbours = append(s.parts[i].neighbours, source)
		}
	}
	seen := make([]bool, len(s.parts))
	var follow func(i int)
	follow = func(i int) {
		if seen[i] {
			return
		}
		seen[i], s.flow = true, append(s.flow, i)
		for _, reader := range readers[i] {
			follow(reader)
		}
	}
	for i, p := range s.parts {
		if p.GetSpout() {
			follow(i)
		}
	}
	return s
}

// divisions lists the ways to divide the executors among this many workers, best first.
func (s *shape) divisions(workers int) []division {
	near := s.byTraffic(workers)
	if s.total == (Resources{}) {
		return []division{near}
	}
	even := s.byWeight(workers)
	if s.peak(even) < s.peak(near)-slack {
		return []division{even, near}
	}
	return []division{near, even}
}

// byTraffic gives the workers equal numbers of executors, and puts each beside those it exchanges tuples with.
func (s *shape) byTraffic(workers int) division {
	d := division{workers, make([][]int, len(s.parts))}
	extras := 0
	for _, p := range s.parts {
		extras += len(p.executors) % workers
	}
	quota, spare := extras/workers, extras%workers // spare workers get one more than the quota
	held := make([][]int, workers)
	next := 0
	for _, i := range s.flow {
		need := len(s.parts[i].executors) % workers
		if need == 0 {
			continue
		}
		// offer gives the worker one of this part, unless it has one or is full.
		offer := func(w int, force bool) {
			load := len(held[w])
			if len(d.extras[i]) == need || load > 0 && held[w][load-1] == i {
				return
			}
			if load == quota && spare > 0 {
				spare--
			} else if load >= quota && !force {
				return
			}
			held[w], d.extras[i] = append(held[w], i), append(d.extras[i], w)
		}
		for _, w := range s.attraction(d, i) {
			offer(w, false)
		}
		for tried := 0; len(d.extras[i]) < need; tried++ {
			offer(next, tried >= workers)
			next = (next + 1) % workers
		}
	}
	d.level(held, extras)
	return d
}

// attraction lists the workers that hold more of a part's neighbours than others do, the strongest first.
func (s *shape) attraction(d division, i int) []int {
	pull := map[int]float64{}
	for _, n := range s.parts[i].neighbours {
		for _, w := range d.extras[n] {
			pull[w] += 1 / float64(len(s.parts[n].executors))
		}
	}
	return slices.SortedFunc(maps.Keys(pull), func(a, b int) int { return cmp.Or(cmp.Compare(pull[b], pull[a]), a-b) })
}

// level evens out the workers where a late, wide part found too few with room. held lists each worker's extras.
func (d division) level(held [][]int, extras int) {
	order := make([]int, d.workers)
	for w := range order {
		order[w] = w
	}
	slices.SortStableFunc(order, func(a, b int) int { return len(held[b]) - len(held[a]) })
	excess := func(rank int) int { return len(held[order[rank]]) - (extras+d.workers-1-rank)/d.workers }
	light := 0
	for heavy, from := range order {
		for excess(heavy) > 0 {
			for excess(light) >= 0 {
				light++
			}
			to := order[light]
			// The heavier worker has more parts, so it has one that the lighter lacks.
			k := slices.IndexFunc(held[from], func(i int) bool { return !slices.Contains(held[to], i) })
			i := held[from][k]
			held[from], held[to] = slices.Delete(held[from], k, k+1), append(held[to], i)
			d.extras[i][slices.Index(d.extras[i], from)] = to
		}
	}
}

// byWeight evens out what the workers ask for, by dealing the largest requests first, each to the lightest workers.
func (s *shape) byWeight(workers int) division {
	d := division{workers, make([][]int, len(s.parts))}
	type load struct {
		worker, executors int
		weight            float64
	}
	lighter := func(a, b load) int {
		return cmp.Or(cmp.Compare(a.weight, b.weight), a.executors-b.executors, a.worker-b.worker)
	}
	loads := make([]load, workers) // kept lightest first
	for w := range loads {
		loads[w].worker = w
	}
	weight := func(i int) float64 { return request(s.parts[i].Component).weight(s.total) }
	order := slices.Clone(s.flow)
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(weight(b), weight(a)) })
	for _, i := range order {
		for k := len(s.parts[i].executors)%workers - 1; k >= 0; k-- {
			l := load{loads[k].worker, loads[k].executors + 1, loads[k].weight + weight(i)}
			d.extras[i] = append(d.extras[i], l.worker)
			passed, _ := slices.BinarySearchFunc(loads[k+1:], l, lighter)
			copy(loads[k:], loads[k+1:k+1+passed])
			loads[k+passed] = l
		}
	}
	return d
}

func (s *shape) demands(d division) []Resources {
	var everywhere Resources
	for _, p := range s.parts {
		everywhere = everywhere.Plus(request(p.Component).times(len(p.executors) / d.workers))
	}
	demands := slices.Repeat([]Resources{everywhere}, d.workers)
	for i, p := range s.parts {
		for _, w := range d.extras[i] {
			demands[w] = demands[w].Plus(request(p.Component))
		}
	}
	return demands
}

// peak is the weight of the heaviest worker.
func (s *shape) peak(d division) (peak float64) {
	for _, demand := range s.demands(d) {
		peak = max(peak, demand.weight(s.total))
	}
	return peak
}

func (s *shape) layout(d division, generation uint64) *pb.Layout {
	layout := &pb.Layout{Generation: generation, Workers: uint32(d.workers)}
	for i, p := range s.parts {
		dealt := len(p.executors) - len(d.extras[i])
		for k, e := range p.executors {
			w := k % d.workers
			if k >= dealt {
				w = d.extras[i][k-dealt]
			}
			layout.Executors = append(layout.Executors, &pb.Executor{
				Component: e.GetComponent(), FirstTask: e.GetFirstTask(), LastTask: e.GetLastTask(), Worker: uint32(w),
			})
		}
	}
	return layout
}
