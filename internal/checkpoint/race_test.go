package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"testing"

	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
	"github.com/stormcell-io/stormcell/storm/store"
)

var errOutage = errors.New("no reply")

// A race runs coordinators, an operator and a collector on one store. A seed chooses whose call the store serves
// next, who freezes, and which requests and replies are lost, late or sent twice.
type race struct {
	t     *testing.T
	rand  *rand.Rand
	store store.Store
	late  []func()

	root    *root
	beganBy map[uint64]*actor // by incarnation
	held    map[uint64]bool   // incarnations that Fence has returned
}

// An actor's store waits for its turn before each call.
type actor struct {
	store.Store
	*race
	wait        func()
	resume      func() (struct{}, bool)
	frozenUntil int
}

func TestRaces(t *testing.T) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			r := &race{
				t: t, rand: rand.New(rand.NewPCG(seed, 0)), store: Memory(),
				root: &root{}, beganBy: map[uint64]*actor{}, held: map[uint64]bool{},
			}
			r.run((*actor).coordinate, (*actor).coordinate, (*actor).operate, (*actor).collect)
		})
	}
}

func (r *race) run(roles ...func(*actor, *Log)) {
	var actors []*actor
	for _, role := range roles {
		a := &actor{Store: r.store, race: r}
		var stop func()
		a.resume, stop = iter.Pull(func(yield func(struct{}) bool) {
			a.wait = func() {
				if !yield(struct{}{}) {
					panic(a)
				}
			}
			defer func() {
				if p := recover(); p != nil && p != a {
					panic(p)
				}
			}()
			for log := Open(a); ; {
				role(a, log)
			}
		})
		defer stop()
		actors = append(actors, a)
	}

	for step := 0; step < 2000 && !r.t.Failed(); step++ {
		a := actors[r.rand.IntN(len(actors))]
		switch {
		case len(r.late) > 0 && r.chance(20):
			r.late[0]()
			r.late = r.late[1:]
		case step < a.frozenUntil:
		case r.chance(40):
			a.frozenUntil = step + r.rand.IntN(300)
		default:
			a.resume()
		}
	}
	r.checkNothingLeaks()
}

func (r *race) chance(oneIn int) bool { return r.rand.IntN(oneIn) == 0 }

// coordinate takes over, and commits until it is fenced. Then it collects, as one that has woken up might.
func (a *actor) coordinate(log *Log) {
	ctx := a.t.Context()
	m := a.fence(log, 0)
	for m != nil {
		next := &pb.Manifest{Incarnation: m.GetIncarnation(), Epoch: m.GetEpoch() + 1 + a.rand.Uint64N(2), Parts: m.GetParts()}
		if !a.chance(4) {
			part := &pb.Part{}
			if len(m.GetParts()) > 0 && !a.chance(3) {
				part.Chunks = slices.Clone(m.GetParts()[0].GetChunks())
			}
			a.retry("Put", func() error {
				ref, err := log.Put(ctx, next.GetIncarnation(), next.GetEpoch(), fmt.Append(nil, a.rand.Int()))
				if err == nil {
					part.Chunks = append(part.Chunks, ref)
				}
				return err
			})
			next.Parts = []*pb.Part{part}
		}
		if a.chance(6) {
			m = a.fence(log, m.GetIncarnation())
			continue
		}
		if !a.retry("Commit", func() error { return log.Commit(ctx, next) }, ErrFenced) {
			a.checkReplaced(m.GetIncarnation())
			break
		}
		if a.root.Current.Epoch < next.GetEpoch() {
			a.t.Errorf("epoch %d was reported as committed, but the root has %d", next.GetEpoch(), a.root.Current.Epoch)
		}
		m = next
	}
	a.collect(log)
	for range a.rand.IntN(60) {
		a.wait()
	}
}

// fence returns nil if the actor has been replaced.
func (a *actor) fence(log *Log, own uint64) (m *pb.Manifest) {
	ctx := a.t.Context()
	if !a.retry("Fence", func() (err error) { m, err = log.Fence(ctx, own); return err }, ErrFenced) {
		a.checkReplaced(own)
		return nil
	}
	if a.held[m.GetIncarnation()] || m.GetIncarnation() <= own {
		a.t.Errorf("incarnation %d was given out again", m.GetIncarnation())
	}
	a.held[m.GetIncarnation()] = true
	for chunk := range chunksOf(m) {
		if !a.retry("Get", func() error { _, err := log.Get(ctx, chunk); return err }, ErrFenced) {
			a.checkReplaced(m.GetIncarnation())
			return nil
		}
	}
	return m
}

func (a *actor) checkReplaced(own uint64) {
	for incarnation := own + 1; incarnation <= a.root.Incarnation; incarnation++ {
		if a.beganBy[incarnation] != a {
			return
		}
	}
	a.t.Errorf("incarnation %d was fenced out by nobody but itself", own)
}

func (a *actor) operate(log *Log) {
	ctx, name := a.t.Context(), fmt.Sprint(a.rand.IntN(3))
	switch n := a.rand.IntN(60); {
	case n < 20:
		a.retry("Save", func() error { return log.Save(ctx, name) }, ErrSnapshotExists)
	case n < 40:
		a.retry("Forget", func() error { return log.Forget(ctx, name) }, ErrNoSnapshot)
	case n < 46:
		a.retry("Restore", func() error { return log.Restore(ctx, name) }, ErrNoSnapshot)
	case n < 52:
		a.retry("Snapshots", func() error { _, err := log.Snapshots(ctx); return err })
	case n < 58:
		a.retry("Current", func() error { _, err := log.Current(ctx); return err })
	case n < 59:
		a.retry("Reset", func() error { return log.Reset(ctx) })
	default:
		a.retry("Destroy", func() error { return log.Destroy(ctx) })
	}
}

func (a *actor) collect(log *Log) {
	a.retry("Collect", func() error { return log.Collect(a.t.Context()) })
}

// retry repeats a call through outages, and reports whether it succeeded. Only the allowed errors may end it.
func (a *actor) retry(method string, call func() error, allowed ...error) bool {
	err := call()
	for errors.Is(err, errOutage) {
		err = call()
	}
	if err != nil && !slices.ContainsFunc(allowed, func(target error) bool { return errors.Is(err, target) }) {
		a.t.Errorf("%s: %v", method, err)
	}
	return err == nil
}

// write carries a request to the store over a bad network.
func (a *actor) write(request func() error) error {
	serve := func() error {
		defer a.checkStore()
		return request()
	}
	a.wait()
	switch a.rand.IntN(25) {
	case 0: // lost
	case 1, 2: // served, and the reply lost
		_ = serve()
	case 3: // served after the caller has given up
		a.late = append(a.late, func() { _ = serve() })
	case 4: // served, and sent again by the store's client
		_ = serve()
		a.wait()
		return serve()
	default:
		return serve()
	}
	return errOutage
}

func read[T any](a *actor, request func() (T, error)) (T, error) {
	a.wait()
	if a.chance(30) {
		return *new(T), errOutage
	}
	return request()
}

func (a *actor) PutChunk(ctx context.Context, id string, data []byte) error {
	return a.write(func() error { return a.store.PutChunk(ctx, id, data) })
}

func (a *actor) DeleteChunks(ctx context.Context, ids []string) error {
	return a.write(func() error { return a.store.DeleteChunks(ctx, ids) })
}

func (a *actor) SwapRoot(ctx context.Context, old, replacement []byte) error {
	return a.write(func() error { return a.store.SwapRoot(ctx, old, replacement) })
}

func (a *actor) GetChunk(ctx context.Context, id string) ([]byte, error) {
	return read(a, func() ([]byte, error) { return a.store.GetChunk(ctx, id) })
}

func (a *actor) ListChunks(ctx context.Context) ([]string, error) {
	return read(a, func() ([]string, error) { return a.store.ListChunks(ctx) })
}

func (a *actor) Root(ctx context.Context) ([]byte, error) {
	return read(a, func() ([]byte, error) { return a.store.Root(ctx) })
}

// checkStore runs after each of the actor's writes.
func (a *actor) checkStore() {
	now, err := Open(a.store).readRoot(a.t.Context())
	if err != nil || now.Incarnation < a.root.Incarnation || now.Current.Epoch < a.root.Current.Epoch {
		a.t.Errorf("the root went from %s to %s, %v", a.root.stored, now.stored, err)
	}
	if now.Incarnation > a.root.Incarnation {
		a.beganBy[now.Incarnation] = a
	}
	a.root = now
	a.readAll()
}

// readAll reads, and returns the ids of, every chunk that the root leads to.
func (r *race) readAll() (ids []string) {
	ctx, log := r.t.Context(), Open(r.store)
	commits := []commit{r.root.Current}
	for _, c := range r.root.Snapshots {
		commits = append(commits, c)
	}
	for _, c := range commits {
		m, err := log.manifest(ctx, r.root, c)
		for chunk := range chunksOf(m) {
			_, chunkErr := log.read(ctx, chunk)
			ids, err = append(ids, chunk.GetId()), errors.Join(err, chunkErr)
		}
		if err != nil {
			r.t.Errorf("epoch %d: %v", c.Epoch, err)
		}
		if c.Parts.ID != "" {
			ids = append(ids, c.Parts.ID)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

func (r *race) checkNothingLeaks() {
	ctx, log := r.t.Context(), Open(r.store)
	if r.root.Current.Epoch == 0 {
		r.t.Error("nothing was committed")
	}
	_, err := log.Fence(ctx, 0)
	must(r.t, errors.Join(err, log.Collect(ctx)))
	if got, want := chunkIDs(r.t, r.store), r.readAll(); !slices.Equal(got, want) {
		r.t.Errorf("the chunks are %v; want %v", got, want)
	}
}
