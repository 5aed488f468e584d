package checkpoint

import (
	"testing"

	"github.com/stormcell-io/stormcell/storm/store"
	"github.com/stormcell-io/stormcell/storm/store/storetest"
)

func TestMemoryConforms(t *testing.T) {
	stores := map[string]store.Store{}
	storetest.Run(t, func(topology string) (store.Store, error) {
		if stores[topology] == nil {
			stores[topology] = Memory()
		}
		return stores[topology], nil
	})
}

func TestDirConforms(t *testing.T) {
	path := t.TempDir()
	storetest.Run(t, func(topology string) (store.Store, error) { return Dir(path, topology) })
}
