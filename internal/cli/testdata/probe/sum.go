package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/stormcell-io/stormcell/connector/redis"
	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/store"
)

// buildSum adds up the numbers to the setting "sum", and writes what it has committed to the file "out". The setting
// "shape" stands for the versions of a program, each with its own type of state.
func buildSum(t *storm.Topology) error {
	t.Stores(redis.Store, store.Provider{Names: []string{"private"}, Open: redis.Store.Open})
	t.Config.Set("label", "version "+t.Config.String("shape"))
	t.Config.Path("out")
	terms := storm.AddSpout(t, "terms", func(t *storm.Task) (*series, error) {
		return &series{last: t.Config.Int("sum", 0)}, nil
	}).Fields("Key")
	switch t.Config.String("shape") {
	case "wider":
		storm.AddSink(terms, "sum", openSum(func(s *wider, n int) { s.Total, s.Terms = s.Total+n, s.Terms+1 }), storm.Parallelism(2))
	case "text":
		storm.AddSink(terms, "sum", openSum(func(s *string, n int) { *s += strconv.Itoa(n) }), storm.Parallelism(2))
	default:
		storm.AddSink(terms, "sum", openSum(func(s *narrow, n int) { s.Total += n }), storm.Parallelism(2))
	}
	return nil
}

type (
	term   struct{ Key, N int }
	narrow struct{ Total int }
	wider  struct{ Total, Terms int }
)

type series struct{ done, last int }

func (s *series) Next(out *storm.SpoutOut[term]) error {
	if s.done < s.last {
		s.done++
		out.Emit(term{N: s.done})
	}
	return nil
}

func (s *series) Prepare(storm.Epoch) ([]byte, error) { return []byte(strconv.Itoa(s.done)), nil }

func (s *series) Restore(r storm.Restored) (err error) {
	if s.done = 0; len(r.Saved) > 0 && len(r.Saved[0]) > 0 {
		s.done, err = strconv.Atoi(string(r.Saved[0]))
	}
	return err
}

type sum[S any] struct {
	sums     storm.State[int, S]
	config   storm.Config
	add      func(*S, int)
	prepared string
}

func openSum[S any](add func(*S, int)) func(*storm.Task) (*sum[S], error) {
	return func(t *storm.Task) (*sum[S], error) {
		if t.Config.String("fault") == "crash" {
			fmt.Println("out of luck with", t.Config.String("db.password"))
			os.Exit(3)
		}
		_, err := openSink(t)
		return &sum[S]{config: t.Config, add: add}, err
	}
}

func (s *sum[S]) Process(t term) error {
	s.add(s.sums.Ref(t.Key), t.N*s.config.Int("weight", 1))
	if s.config.String("fault") == "fail" {
		return errors.New("a bad term")
	}
	return nil
}

func (s *sum[S]) Restore(r storm.Restored) error {
	_, err := s.Prepare(r.Epoch)
	return errors.Join(err, s.Commit(r.Epoch))
}

func (s *sum[S]) Prepare(storm.Epoch) ([]byte, error) {
	if total, ok := s.sums.Get(0); ok {
		s.prepared = fmt.Sprintf("%s: %+v\n", s.config.String("label"), total)
	}
	return nil, nil
}

func (s *sum[S]) Commit(storm.Epoch) error {
	if s.prepared == "" {
		return nil
	}
	return os.WriteFile(s.config.String("out"), []byte(s.prepared), 0o600)
}
