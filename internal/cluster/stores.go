package cluster

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/stormcell-io/stormcell/internal/graph"
	"github.com/stormcell-io/stormcell/internal/record"
	"github.com/stormcell-io/stormcell/internal/scheduler"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// Reader is a version of a topology as far as its state is concerned.
type Reader struct {
	// Store is nil if it keeps no state.
	Store *pb.StoreRecord
	Graph *pb.Graph
	// Tasks counts them by component.
	Tasks map[string]int
}

func (v *submission) reader(want scheduler.Topology) Reader {
	return Reader{v.store(), v.GetGraph(), graph.Tasks(want.Executors)}
}

func (v *submission) store() *pb.StoreRecord {
	switch {
	case !v.GetGraph().GetEpochs():
		return nil
	case v.settings.StateProvider == "":
		return &pb.StoreRecord{}
	}
	return &pb.StoreRecord{Provider: v.settings.StateProvider, Config: v.settings.StateProviderConfig}
}

// SameStore reports whether two records differ in nothing but their spelling.
func SameStore(a, b *pb.StoreRecord) bool {
	settings := func(r *pb.StoreRecord) map[string]any {
		object := map[string]any{}
		_ = json.Unmarshal(r.GetConfig(), &object) // it is an object, or empty
		return object
	}
	return strings.EqualFold(a.GetProvider(), b.GetProvider()) && reflect.DeepEqual(settings(a), settings(b))
}

// remember notes where a version keeps its state, if it has any, and returns the write for that.
func (s *State) remember(v *submission) []record.Write {
	if v.store() == nil {
		return nil
	}
	s.stores[v.GetName()] = v.store()
	return []record.Write{record.Put(record.Stores+v.GetName(), v.store())}
}

// Keeping tells where the state under a topology's name is, and who uses it.
type Keeping struct {
	Name  string
	Store *pb.StoreRecord
	// User is the live topology of that name, unless that keeps no state.
	User *Reader
	// Changing is set while that is being updated or restored.
	Changing bool
}

// Keeping tells about the state under a name. Its Store is nil if there has been none.
func (s *State) Keeping(name string) Keeping {
	k := Keeping{Name: name, Store: s.stores[name]}
	if t := s.named(name); t != nil {
		if k.Changing = t.changing(); t.store() != nil {
			k.User = new(t.reader(t.want))
		}
	}
	return k
}

// KeptNames lists the names that may have state.
func (s *State) KeptNames() []string { return slices.Sorted(maps.Keys(s.stores)) }

// ForgetStore forgets where the state under a name is.
func (s *State) ForgetStore(name string) {
	delete(s.stores, name)
	s.write(record.Write{Key: record.Stores + name})
}
