// Package storm is the SDK for writing topologies.
//
// A topology is a Go program whose main function calls [Main] with a function that builds its graph:
//
//	func main() { storm.Main(wordCount) }
//
//	func wordCount(t *storm.Topology) error {
//		lines := storm.AddSpout(t, "lines", file.Lines(t.Config.Path("input")))
//		words := storm.AddFunc(lines.Shuffle(), "split", split, storm.Parallelism(3))
//		storm.AddBolt(words.Fields("Text"), "count", newCounter, storm.Parallelism(3))
//		return nil
//	}
//
// "go run" runs it in one process, and "stormctl submit" on a cluster, where each worker is this same program and
// builds the graph again. So the function must build the same graph each time, from the configuration alone.
//
// # Tuples
//
// A tuple is any plain Go value: numbers, strings, times, and slices, maps, pointers and structs of those. A field
// tagged `storm:"-"` is left out. A type that cannot cross a wire is refused when the graph is built. A receiver gets
// its own copy of a tuple, wherever it runs. [Row] is the tuple type for fields that are not known until run time.
//
// # Guarantees
//
// Every tuple that a bolt emits is anchored to its input. A handler that returns nil acks the input; an error or a
// panic fails it and is recorded, and the worker lives on. A spout's record is complete when it and everything
// derived from it have been acked. If one of those fails, is lost or takes too long, the record is sent again, so it
// is processed at least once. See [Task.Hold] for acking later, and [DeadLetters] for records that never succeed.
//
// A topology in which a bolt has [State] recovers by epochs instead, and what it keeps there is exact: see [Epoch].
//
// # Tasks
//
// Each component runs as one or more tasks, each with its own value from the component's open function. All calls to
// one task come from one goroutine, so it needs no locks. Other goroutines reach it through [Task.Do].
package storm
