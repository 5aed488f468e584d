package storm

import (
	"errors"
	"sync"

	"github.com/stormcell-io/stormcell/internal/runtime"
)

// A DeadLetter is a record or tuple that kept failing.
type DeadLetter[T any] struct {
	Record   T
	Attempts int
	// Component failed it last, with an error that read Cause.
	Component, Cause string
}

// DeadLetters returns a stream of the values on s that have failed topology.max.attempts times, or once with a [Final]
// error. Timeouts, lost workers and [Outage] errors do not count.
//
// In a topology without epochs, s must be a spout's stream. A record fails if anything derived from it does, and is
// complete when its dead letter is. Unless some bolt takes the dead letters, records are retried for ever. A spout with
// a Fail method decides for itself what becomes of the records it gave ids to.
//
// With epochs, s may be any stream, and its dead letters are the tuples that fail in the bolts that take it. A tuple
// that keeps failing and has no dead-letter stream to go to halts the topology.
func DeadLetters[T any](s Stream[T]) Stream[DeadLetter[T]] {
	origins := sync.OnceValue(func() []*stream[DeadLetter[T]] {
		if s.grave != nil {
			s.source.refuse(errors.New("DeadLetters is called twice for one of its streams: use the one result for both bolts"))
		}
		if s.source.topology.epochs {
			return buryInBolts(s.stream)
		}
		return buryInSpout(s.stream)
	})
	return Stream[DeadLetter[T]]{&stream[DeadLetter[T]]{source: s.source, origins: origins}}
}

func buryInSpout[T any](s *stream[T]) []*stream[DeadLetter[T]] {
	if !s.source.spec.GetSpout() || s.origins != nil {
		s.source.refuse(errors.New("without epochs only a spout's streams have dead letters: ask for those of the spout that feeds it"))
	}
	dead := newStream[DeadLetter[T]](s.source, s.shared.Name+".dead")
	s.grave = func(t *Task) func(T, int, *Failure, runtime.Message) {
		letters := dead.newSpoutOut(t).source
		return func(v T, attempts int, cause *Failure, m runtime.Message) {
			letters.Emit(newDeadLetter(v, attempts, cause), m)
		}
	}
	return []*stream[DeadLetter[T]]{dead.stream}
}

func buryInBolts[T any](s *stream[T]) (origins []*stream[DeadLetter[T]]) {
	byBolt := map[string]*stream[DeadLetter[T]]{}
	for _, bolt := range s.takers {
		if name := bolt.spec.GetName(); byBolt[name] == nil {
			byBolt[name] = newStream[DeadLetter[T]](bolt, s.source.spec.GetName()+"."+s.shared.Name+".dead").stream
			origins = append(origins, byBolt[name])
		}
	}
	s.grave = func(t *Task) func(T, int, *Failure, runtime.Message) {
		letters := runtime.NewWriter(t.inner, &byBolt[t.Component].shared)
		return func(v T, attempts int, cause *Failure, _ runtime.Message) {
			letters.Emit(newDeadLetter(v, attempts, cause))
		}
	}
	return origins
}

func newDeadLetter[T any](v T, attempts int, cause *Failure) DeadLetter[T] {
	return DeadLetter[T]{Record: v, Attempts: attempts, Component: cause.Component, Cause: cause.Message}
}
