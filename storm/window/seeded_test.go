package window_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/stormtest"
	"github.com/stormcell-io/stormcell/storm/window"
)

const seededLag = 12

// row is a window, whichever way it was worked out. Start is 0 for a counted length.
type row struct {
	Key        string
	Start, End int64
	N, IDs     int
}

func (r *row) add(e event) { r.N, r.IDs = r.N+1, r.IDs+e.ID }
func (r *row) merge(o row) { r.N, r.IDs = r.N+o.N, r.IDs+o.IDs }

func (r row) in(key string, b window.Bounds) row {
	r.Key, r.Start, r.End = key, max(b.Start.Unix(), 0), b.End.Unix()
	return r
}

func rowOf(start, end int64, events []event) []row {
	if len(events) == 0 {
		return nil
	}
	r := row{Key: events[0].Key, Start: start, End: end}
	for _, e := range events {
		r.add(e)
	}
	return []row{r}
}

func between(events []event, start, end int64) []event {
	return slices.DeleteFunc(slices.Clone(events), func(e event) bool { return e.At <= start || e.At > end })
}

func inOrder(events []event) []event {
	return slices.SortedStableFunc(slices.Values(events), func(a, b event) int { return cmp.Compare(a.At, b.At) })
}

// A model is a shape, and the plain way to cut one key's events by it.
type model struct {
	shape window.Shape
	cut   func([]event) []row
	// byArrival windows depend on how several inputs interleave.
	byArrival bool
}

func seconds(n int64) time.Duration { return time.Duration(n) * time.Second }

var models = []func(length, slide int64) model{
	func(length, slide int64) model {
		length, slide = 5*length, 4*slide
		return model{shape: window.Sliding(seconds(length), seconds(slide)), cut: func(events []event) (rows []row) {
			ordered := inOrder(events)
			for end := ordered[0].At / slide * slide; end < ordered[len(ordered)-1].At+length; end += slide {
				rows = append(rows, rowOf(end-length, end, between(events, end-length, end))...)
			}
			return rows
		}}
	},
	func(length, slide int64) model {
		length *= 9
		return model{shape: window.Sliding(seconds(length), window.Tuples(slide)), cut: func(events []event) (rows []row) {
			for i, e := range inOrder(events) {
				if (int64(i)+1)%slide == 0 || i == len(events)-1 {
					rows = append(rows, rowOf(e.At-length, e.At, between(events, e.At-length, e.At))...)
				}
			}
			return slices.Compact(rows)
		}}
	},
	func(length, slide int64) model {
		slide *= 7
		return model{shape: window.Sliding(window.Tuples(length), seconds(slide)), byArrival: true, cut: func(events []event) (rows []row) {
			ordered := inOrder(events)
			for end := ordered[0].At / slide * slide; end < ordered[len(ordered)-1].At+slide; end += slide {
				so := between(events, 0, end)
				rows = append(rows, rowOf(0, end, so[max(len(so)-int(length), 0):])...)
			}
			return rows
		}}
	},
	func(length, slide int64) model {
		return model{shape: window.Sliding(window.Tuples(length), window.Tuples(slide)), byArrival: true, cut: func(events []event) (rows []row) {
			events = inOrder(events)
			for end := int(slide); end < len(events)+int(slide); end += int(slide) {
				last := min(end, len(events))
				rows = append(rows, rowOf(0, events[last-1].At, events[min(max(end-int(length), 0), last):last])...)
			}
			return rows
		}}
	},
	func(gap, _ int64) model {
		gap *= 2
		return model{shape: window.Sessions(seconds(gap)), cut: func(events []event) (rows []row) {
			events = inOrder(events)
			for first, i := 0, 0; i < len(events); i++ {
				if i == len(events)-1 || events[i+1].At > events[i].At+gap {
					rows, first = append(rows, rowOf(events[first].At, events[i].At+gap, events[first:i+1])...), i+1
				}
			}
			return rows
		}}
	},
}

// A workload is some inputs, and what plain code makes of them.
type workload struct {
	inputs [][]event
	rows   []row
	late   []event
}

func newWorkload(random *rand.Rand, m model) (w workload) {
	inputs, id := 1+random.IntN(3), 0
	if m.byArrival {
		inputs = 1
	}
	onTime := map[string][]event{}
	for range inputs {
		var events []event
		now, highest, wildAt := 1000+random.Int64N(50), int64(0), random.IntN(2)*random.IntN(100)
		for i := range 150 {
			if now += random.Int64N(4); random.IntN(40) == 0 {
				now += 100
			}
			id++
			e := event{Key: string(rune('a' + random.IntN(5))), At: now - random.Int64N(seededLag+6), ID: id}
			switch {
			case i == wildAt:
				e.At += aYear
				w.late = append(w.late, e)
			case e.At < highest-seededLag:
				w.late = append(w.late, e)
			default:
				highest, onTime[e.Key] = max(highest, e.At), append(onTime[e.Key], e)
			}
			events = append(events, e)
		}
		w.inputs = append(w.inputs, events)
	}
	for _, events := range onTime {
		w.rows = append(w.rows, m.cut(events)...)
	}
	return w
}

func canonical[T any](values []T) (spelled []string) {
	for _, v := range values {
		spelled = append(spelled, fmt.Sprint(v))
	}
	slices.Sort(spelled)
	return spelled
}

func TestFailuresAndLayoutsDoNotChangeWindows(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := models[seed%uint64(len(models))](1+random.Int64N(8), 1+random.Int64N(4))
		w := newWorkload(random, m)
		t.Run(fmt.Sprintf("seed %d %v", seed, m.shape), func(t *testing.T) {
			var (
				aggregated *stormtest.Collected[window.Result[string, row]]
				presented  *stormtest.Collected[row]
				late       [2]*stormtest.Collected[event]
			)
			parallelism, interval := storm.Parallelism(1+random.IntN(4)), time.Duration(10+random.IntN(500))*time.Millisecond
			build := func(t *storm.Topology) error {
				var inputs []window.Timed[event]
				for i, events := range w.inputs {
					source := pace(t, fmt.Sprint("source", i), time.Duration(20+15*i)*time.Millisecond, events)
					inputs = append(inputs, window.EventTime(source, fmt.Sprint("clock", i), event.time,
						window.Lag(seconds(seededLag)), window.WatermarkInterval(interval)))
				}
				keyed := window.By(window.Union(inputs[0], inputs[1:]...), event.key)
				sums := window.Aggregate(keyed, "aggregate", m.shape, (*row).add, (*row).merge, parallelism)
				rows := window.AddFunc(keyed, "present", m.shape, sumAll, parallelism)
				aggregated, presented = stormtest.Collect(sums.Global(), "sums"), stormtest.Collect(rows.Global(), "rows")
				late[0], late[1] = stormtest.Collect(sums.Late().Global(), "late0"), stormtest.Collect(rows.Late().Global(), "late1")
				return nil
			}
			stormtest.Drive(t, build, func(c *stormtest.Cluster) {
				for range 6 {
					c.Advance(time.Duration(random.IntN(900)) * time.Millisecond)
					step := []string{"aggregate", "present"}[random.IntN(2)]
					switch random.IntN(4) {
					case 0:
						c.Restart(step)
					case 1:
						c.Restart([]string{"source0", "clock0", "sums"}[random.IntN(3)])
					case 2:
						c.Cut("clock0", step)
					case 3:
						c.Rescale(step, 1+random.IntN(5))
					}
				}
				c.Finish()
			}, stormtest.Workers(2+random.IntN(5)), storm.WithSetting("topology.state.checkpoint.interval.ms", 50+random.IntN(300)))

			var sums []row
			for _, r := range aggregated.Values() {
				sums = append(sums, r.Value.in(r.Key, r.Bounds))
			}
			expect(t, "aggregates", canonical(sums), canonical(w.rows)...)
			expect(t, "windows", canonical(presented.Values()), canonical(w.rows)...)
			for _, late := range late {
				expect(t, "late", canonical(late.Values()), canonical(w.late)...)
			}
		})
	}
}

func sumAll(w window.Window[string, event], out *storm.Out[row]) error {
	var sum row
	for _, e := range w.All() {
		sum.add(e)
	}
	out.Emit(sum.in(w.Key, w.Bounds))
	return nil
}
