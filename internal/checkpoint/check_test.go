package checkpoint

import (
	"errors"
	"strings"
	"testing"

	"github.com/stormcell-io/stormcell/internal/config"
	"github.com/stormcell-io/stormcell/internal/state"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
	"github.com/stormcell-io/stormcell/storm/store"
)

func spec[V any](t *testing.T, name string, keyed bool) *pb.StateSpec {
	t.Helper()
	schema, err := state.Schema[string, V]()
	must(t, err)
	return &pb.StateSpec{Name: name, Schema: schema, Keyed: keyed}
}

func TestCheck(t *testing.T) {
	type (
		narrow struct{ N int64 }
		wide   struct{ N, M int64 }
	)
	keyed, unkeyed := spec[narrow](t, "seen", true), spec[narrow](t, "seen", false)
	for name, c := range map[string]struct {
		component      string
		stored, wanted *pb.StateSpec
		tasks          map[string]int
		prepares       bool
		want           string
	}{
		"keyed, rescaled":    {"count", keyed, keyed, map[string]int{"count": 5}, false, ""},
		"field added":        {"count", keyed, spec[wide](t, "seen", true), nil, false, ""},
		"unkeyed":            {"count", unkeyed, unkeyed, nil, false, ""},
		"position, rescaled": {"count", nil, keyed, map[string]int{"count": 5}, true, ""},
		"unkeyed, rescaled":  {"count", unkeyed, unkeyed, map[string]int{"count": 5}, false, "from 2 tasks to 5: keep 2 tasks"},
		"component gone":     {"old", keyed, keyed, nil, false, `component "old" has saved state`},
		"state renamed":      {"count", keyed, spec[narrow](t, "other", true), nil, false, "`state:\"seen\"`"},
		"type changed":       {"count", keyed, spec[string](t, "seen", true), nil, false, `state "seen" of bolt "count" cannot be read`},
		"key dropped":        {"count", keyed, unkeyed, nil, false, "no input is grouped by key now"},
		"key added":          {"count", unkeyed, keyed, nil, false, "an input is grouped by key now"},
		"no Prepare":         {"count", nil, keyed, nil, false, "no Prepare method"},
	} {
		m := &pb.Manifest{Parts: []*pb.Part{{Component: c.component, State: c.stored, Tasks: 2}}}
		g := &pb.Graph{Components: []*pb.Component{{Name: "count", Tasks: 2, Prepares: c.prepares, States: []*pb.StateSpec{c.wanted}}}}
		if err := Check(m, g, c.tasks); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gave %v; want %q", name, err, c.want)
		}
	}
}

func TestChoose(t *testing.T) {
	opened := Memory()
	providers := []store.Provider{{Names: []string{"mine", "org.Mine"}, Open: func(topology string, config []byte) (store.Store, error) {
		if topology != "wc" || string(config) != "{}" {
			return nil, errors.New("bad")
		}
		return opened, nil
	}}}
	for _, c := range []struct {
		provider, config string
		want             store.Store
		wantErr          string
	}{
		{"", "{}", nil, ""},
		{"Mine", "{}", opened, ""},
		{"org.Mine", "{}", opened, ""},
		{"mine", "", nil, "topology.state.provider.config does not suit the mine store: bad"},
		{"redis", "", nil, `is "redis", but this program has only the default store and mine: link a store with Topology.Stores`},
		{"redis://:hunter2@a", "", nil, `is "redis://:[hidden]@a"`},
	} {
		got, err := Choose(providers, "wc", config.Topology{StateProvider: c.provider, StateProviderConfig: []byte(c.config)})
		if got != c.want || (err == nil) != (c.wantErr == "") || err != nil && !strings.Contains(err.Error(), c.wantErr) {
			t.Errorf("%q gave %v, %v; want %v, %q", c.provider, got, err, c.want, c.wantErr)
		}
	}
}
