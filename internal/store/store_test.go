package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/stormcell-io/stormcell/internal/record"
	"github.com/stormcell-io/stormcell/internal/store/etcdtest"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

const patience = 30 * time.Second

func open(t *testing.T, o Options) *Store {
	t.Helper()
	s, err := Open(t.Context(), o, slog.New(slog.NewTextHandler(t.Output(), nil)))
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func receive[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

type reign struct {
	*Term
	over <-chan struct{}
}

type candidate struct {
	terms   chan reign
	members chan []string
	resign  func()
}

func stand(t *testing.T, s *Store, address string, ttl time.Duration) *candidate {
	ctx, cancel := context.WithCancel(t.Context())
	c := &candidate{terms: make(chan reign, 100), members: make(chan []string, 1000)}
	var running sync.WaitGroup
	running.Go(func() {
		s.Campaign(ctx, Candidate{
			Self: &pb.CandidateRecord{Address: address}, TTL: ttl,
			Members: func(addresses []string) { c.members <- addresses },
			Lead: func(ctx context.Context, term *Term) error {
				c.terms <- reign{term, ctx.Done()}
				<-ctx.Done()
				return nil
			},
		})
	})
	c.resign = func() { cancel(); running.Wait() }
	t.Cleanup(c.resign)
	return c
}

func (c *candidate) sees(t *testing.T, members ...string) {
	t.Helper()
	for deadline := time.Now().Add(patience); !slices.Equal(receive(t, c.members), members); {
		if time.Now().After(deadline) {
			t.Fatalf("the members never became %v", members)
		}
	}
}

func counter(key string, n uint64) []record.Write {
	return []record.Write{record.Put(key, &pb.CounterRecord{Count: n})}
}

func keys(t *testing.T, s *Store, prefix string) (keys []string) {
	t.Helper()
	records, err := s.Await(t.Context(), prefix)
	must(t, err)
	for _, r := range records {
		keys = append(keys, r.Key)
	}
	return keys
}

func TestEmbeddedKeepsItsRecordsAndItsFolder(t *testing.T) {
	t.Parallel()
	o := Options{Dir: t.TempDir()}
	for _, offer := range []uint64{1, 2} {
		s, err := Open(t.Context(), o, slog.New(slog.DiscardHandler))
		must(t, err)
		_, err = Open(t.Context(), o, slog.New(slog.DiscardHandler))
		wantError(t, err, "another nimbus is using")

		var got pb.CounterRecord
		must(t, s.Create(t.Context(), counter("first", offer), &got))
		if got.GetCount() != 1 {
			t.Errorf("offered %d and got %d, want the first offer", offer, got.GetCount())
		}
		s.Close()
	}
}

func TestCommitStaysWithinEtcdsLimits(t *testing.T) {
	t.Parallel()
	s := open(t, Options{Dir: t.TempDir()})
	term := receive(t, stand(t, s, "a", time.Minute).terms)
	var groups [][]record.Write
	for i := range 300 {
		groups = append(groups, counter(fmt.Sprint("k/", i), 1))
	}
	for i := range 3 {
		groups = append(groups, []record.Write{{Key: fmt.Sprint("k/large", i), Value: bytes.Repeat([]byte{1}, record.MaxGroupBytes-100)}})
	}
	groups = append(groups, counter("k/twice", 1), []record.Write{{Key: "k/twice"}})
	revision, err := term.Commit(t.Context(), groups...)
	must(t, err)
	if got := len(keys(t, s, "k/")); got != 303 {
		t.Errorf("%d records are stored, want 303", got)
	}
	if confirmed, err := term.Commit(t.Context()); err != nil || confirmed != revision {
		t.Errorf("confirming the term took the revision from %d to %d (%v)", revision, confirmed, err)
	}
}

func reaching(etcd *etcdtest.Cluster, endpoints ...string) Options {
	return Options{Endpoints: endpoints, Root: "/storm", CA: etcd.CertFile, Cert: etcd.CertFile, Key: etcd.KeyFile}
}

func TestElection(t *testing.T) {
	t.Parallel()
	etcd := etcdtest.Start(t, 3)
	o := reaching(etcd, etcd.Endpoints()...)
	s := open(t, o)
	// With leases this long, nothing below can be the work of one that ran out.
	a := stand(t, s, "a", time.Hour)
	first := receive(t, a.terms)
	b := stand(t, open(t, o), "b", time.Hour)
	a.sees(t, "a", "b")
	if len(b.terms) > 0 {
		t.Fatal("there are two leaders")
	}
	revoke := func(rank int) {
		resp, err := etcd.Client().Get(t.Context(), s.Key(record.Candidates), clientv3.WithPrefix(), clientv3.WithSort(clientv3.SortByCreateRevision, clientv3.SortAscend))
		must(t, err)
		_, err = etcd.Client().Revoke(t.Context(), clientv3.LeaseID(resp.Kvs[rank].GetLease()))
		must(t, err)
	}

	t.Log("a standby whose lease is revoked stands again, and takes over from a leader that is deposed")
	revoke(1)
	a.sees(t, "a")
	a.sees(t, "a", "b")
	revoke(0)
	second := receive(t, b.terms)
	if _, err := first.Commit(t.Context(), counter("k/deposed", 1)); !errors.Is(err, ErrDeposed) {
		t.Fatalf("the deposed leader's write gave %v", err)
	}
	_, err := second.Commit(t.Context(), counter("k/leader", 1))
	must(t, err)
	if got := keys(t, s, "k/"); !slices.Equal(got, []string{"k/leader"}) {
		t.Fatalf("stored: %v", got)
	}

	t.Log("a leader that resigns is followed at once")
	b.sees(t, "b", "a")
	b.resign()
	receive(t, a.terms)
	a.resign()

	t.Log("a nimbus that crashed does not wait for its own old lease")
	_, err = etcd.Client().Put(t.Context(), s.Key(record.Candidates+"old"), string(record.Encode(&pb.CandidateRecord{Address: "c"})))
	must(t, err)
	receive(t, stand(t, s, "c", time.Hour).terms)
}

func TestLeadershipOutlivesEtcdsOwnTroubles(t *testing.T) {
	t.Parallel()
	etcd := etcdtest.Start(t, 3)
	s := open(t, reaching(etcd, etcd.Endpoints()...))
	a := stand(t, s, "a", 2*time.Second)
	term := receive(t, a.terms)
	commit := func(key string) {
		for {
			if _, err := term.Commit(t.Context(), counter(key, 1)); err == nil {
				return
			}
			term = receive(t, a.terms)
		}
	}
	etcd.StopLeader()
	commit("k/one member down")
	etcd.Stop()
	receive(t, term.over)
	etcd.Restart()
	term = receive(t, a.terms)
	commit("k/all back")
	if got := keys(t, s, ""); len(got) != 3 {
		t.Errorf("want one candidate and two records, got %q", got)
	}
}

func TestCutOffSilently(t *testing.T) {
	t.Parallel()
	etcd := etcdtest.Start(t, 1)
	link := etcdtest.NewProxy(t, strings.TrimPrefix(etcd.Endpoints()[0], "https://"))
	far, near := open(t, reaching(etcd, link.Addr())), open(t, reaching(etcd, etcd.Endpoints()...))
	a := stand(t, far, "a", 2*time.Second)
	old := receive(t, a.terms)
	_, err := old.Commit(t.Context(), counter("k/old", 1))
	must(t, err)
	b := stand(t, near, "b", time.Hour)
	seen := make(chan []record.Write, 1000)
	go far.Follow(t.Context(), "k/", func(records []record.Write) { seen <- records })
	receive(t, seen)

	link.Mute()
	receive(t, old.over)
	revision, err := receive(t, b.terms).Commit(t.Context(), []record.Write{{Key: "k/old"}}, counter("k/new", 1))
	must(t, err)
	_, err = etcd.Client().Compact(t.Context(), revision)
	must(t, err)
	link.Unmute()

	b.sees(t, "b", "a")
	for records := receive(t, seen); len(records) != 1 || records[0].Key != "k/new"; records = receive(t, seen) {
		if len(records) != 1 {
			t.Fatalf("saw a state that never was: %v", records)
		}
	}
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	etcd := etcdtest.Start(t, 1)
	o := reaching(etcd, etcd.Endpoints()...)
	must(t, open(t, o).Create(t.Context(), counter("k", 1), new(pb.CounterRecord)))

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	o.CA, _ = etcdtest.Certify(t)
	_, _, err := open(t, o).List(ctx, "")
	wantError(t, err, "certificate signed by unknown authority")
}

func TestEndpointsThatAreRefused(t *testing.T) {
	for _, c := range []struct {
		endpoint  string
		certified bool
		want      string
	}{
		{"https://etcd.example:2379/", true, ""},
		{"etcd.example:2379", true, ""},
		{"127.0.0.1:2379", false, "storm.etcd.tls.cert"},
		{"http://localhost:2379", false, "storm.etcd.tls.cert"},
		{"https://etcd.example:2379", false, "storm.etcd.tls.cert"},
		{"http://[::1]:2379", true, "write https://"},
		{"HTTP://etcd.example:2379", true, "not an address"},
		{"etcd.example", true, "not an address"},
	} {
		if err := checkEndpoint(c.endpoint, c.certified); c.want == "" {
			must(t, err)
		} else {
			wantError(t, err, c.want)
		}
	}
}
