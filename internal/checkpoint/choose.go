package checkpoint

import (
	"slices"
	"strings"

	"github.com/stormcell-io/stormcell/internal/config"
	"github.com/stormcell-io/stormcell/storm/store"
)

// Choose opens the store that the settings name. It returns nil, and no error, for the default store.
func Choose(providers []store.Provider, topology string, settings config.Topology) (store.Store, error) {
	if settings.StateProvider == "" {
		return nil, nil
	}
	linked := []string{"the default store"}
	for _, p := range providers {
		if len(p.Names) == 0 {
			continue
		}
		if !slices.ContainsFunc(p.Names, func(name string) bool { return strings.EqualFold(name, settings.StateProvider) }) {
			linked = append(linked, p.Names[0])
			continue
		}
		s, err := p.Open(topology, settings.StateProviderConfig)
		if err != nil {
			return nil, config.Errorf("topology.state.provider.config", "does not suit the %s store: %w", p.Names[0], err)
		}
		return s, nil
	}
	const key = "topology.state.provider"
	shown := config.Values{}
	_ = shown.Set(key, settings.StateProvider) // A string always has a JSON form.
	return nil, config.Errorf(key, "is %.200s, but this program has only %s: link a store with Topology.Stores, as in t.Stores(redis.Store), or unset the key",
		shown.Redacted()[key], strings.Join(linked, " and "))
}
