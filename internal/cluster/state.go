// Package cluster is what the leading nimbus knows and decides: topologies and their status, nodes and their
// liveness, assignments and tokens. It does no I/O but logging, starts no goroutine and reads no clock.
//
// The caller [Load]s a State when it is elected and then, for each event, holding a lock:
//
//  1. calls the method for the event, which changes nothing if it returns an error;
//  2. calls [State.Step], and stores the writes that it returns;
//  3. calls [State.Stored], and tells the nodes and watchers that it names;
//  4. starts the [State.Chores] in the background. The end of each is an event.
//
// If storing fails, the State is ahead of etcd and must be thrown away. [State.Tick] is the event of time passing.
//
// Errors are gRPC statuses, fit to show to a person. Messages passed in or handed out are shared, and never changed.
package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stormcell-io/stormcell/internal/config"
	"github.com/stormcell-io/stormcell/internal/record"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// ErrUnsettled means that a request cannot be judged while nodes are reconnecting or stopping old workers. That passes
// within the supervisor timeout, so the caller should ask again.
var ErrUnsettled = errors.New("the cluster is settling")

// Settings is the part of nimbus's configuration that decisions depend on.
type Settings struct {
	// SupervisorTimeout is the silence after which a node is lost.
	SupervisorTimeout time.Duration
	// SlotsPerTopology and ExecutorsPerTopology are limits, unless zero.
	SlotsPerTopology, ExecutorsPerTopology int
	// Defaults is the configuration that a topology inherits.
	Defaults config.Values
}

// State is the leader's picture of the cluster.
type State struct {
	settings Settings
	log      *slog.Logger

	topologies  []*topology // in order of submission
	departed    []departure // oldest first
	nodes       map[string]*node
	tokens      map[string]*pb.TokenRecord
	stores      map[string]*pb.StoreRecord // by topology name
	submissions uint64
	sessions    uint64
	version     int64
	ticked      time.Time

	replan bool
	writes [][]record.Write
	chores []Chore
	// The ids of the nodes, and names of the topologies, that have news.
	changedNodes, changedTopologies map[string]bool
}

// Load rebuilds the state from the records under record.State as of a revision. Every node gets a fresh grace period,
// and every wait starts again at its full length. It refuses records that it cannot read: leading without them would
// stop their workers.
func Load(records []record.Write, revision int64, settings Settings, log *slog.Logger, now time.Time) (*State, error) {
	s := &State{
		settings: settings, log: log, version: revision, ticked: now, replan: true,
		nodes: map[string]*node{}, tokens: map[string]*pb.TokenRecord{}, stores: map[string]*pb.StoreRecord{},
		changedNodes: map[string]bool{}, changedTopologies: map[string]bool{},
	}
	values := make(map[string][]byte, len(records))
	for _, r := range records {
		values[r.Key] = r.Value
	}
	for _, r := range records {
		if err := s.load(r, values, now); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(s.topologies, func(a, b *topology) int { return cmp.Compare(a.GetNumber(), b.GetNumber()) })
	for _, t := range s.topologies {
		t.stopVersion = revision
	}
	return s, nil
}

func (s *State) load(r record.Write, values map[string][]byte, now time.Time) error {
	if id, ok := strings.CutPrefix(r.Key, record.Topologies); ok {
		t, err := s.loadTopology(id, values, now)
		if err != nil {
			return fmt.Errorf("topology %s: %w", id, err)
		}
		s.topologies = append(s.topologies, t)
	} else if id, ok := strings.CutPrefix(r.Key, record.Nodes); ok {
		s.nodes[id] = &node{NodeRecord: new(pb.NodeRecord), heard: now}
		return record.Decode(r.Key, r.Value, s.nodes[id].NodeRecord)
	} else if id, ok := strings.CutPrefix(r.Key, record.Tokens); ok {
		s.tokens[id] = new(pb.TokenRecord)
		return record.Decode(r.Key, r.Value, s.tokens[id])
	} else if name, ok := strings.CutPrefix(r.Key, record.Stores); ok {
		s.stores[name] = new(pb.StoreRecord)
		return record.Decode(r.Key, r.Value, s.stores[name])
	} else if r.Key == record.Counter {
		counter := new(pb.CounterRecord)
		if err := record.Decode(r.Key, r.Value, counter); err != nil {
			return err
		}
		s.submissions = counter.GetCount()
	}
	return nil
}

// Step does whatever follows from the events so far, and returns what must be stored: groups of writes, in order,
// each to be stored whole. With nothing going on there are none.
func (s *State) Step(now time.Time) [][]record.Write {
	for _, t := range slices.Clone(s.topologies) {
		s.advance(t, now)
	}
	for s.replan {
		s.replan = false
		s.schedule(now)
	}
	writes := s.writes
	s.writes = nil
	return writes
}

// Stored takes the revision at which Step's writes were stored, or 0 if there were none. It returns the ids of the
// nodes whose assignment has changed, and the names of the topologies whose description has.
func (s *State) Stored(revision int64) (nodes, topologies []string) {
	s.version = max(s.version, revision)
	for _, t := range s.topologies {
		if t.state.GetStopping() && t.stopVersion == 0 {
			t.stopVersion = s.version
		}
	}
	nodes, topologies = slices.Collect(maps.Keys(s.changedNodes)), slices.Collect(maps.Keys(s.changedTopologies))
	clear(s.changedNodes)
	clear(s.changedTopologies)
	return nodes, topologies
}

func (s *State) write(group ...record.Write) { s.writes = append(s.writes, group) }
