package storm

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/stormcell-io/stormcell/internal/config"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// Config is a flat map of settings, whose values are anything that JSON can hold. From weakest to strongest they come
// from nimbus's storm.yaml, [TopologyConfig.Set], -c on the command line, and a component's [Set] option.
//
// A getter that meets a value of the wrong type returns the fallback, and makes the building of the topology or the
// opening of the task fail with an error that names the key.
type Config struct {
	values config.Values
	refuse func(error)
}

// Has reports whether a key is set.
func (c Config) Has(key string) bool { return c.values.Has(key) }

// Keys lists the keys that are set.
func (c Config) Keys() []string { return c.values.Keys() }

// Get stores a setting in the variable that into points to, which it leaves alone if the key is not set.
func (c Config) Get(key string, into any) error { return c.values.Get(key, into) }

// String returns a setting as text, or "".
func (c Config) String(key string) string { return setting(c, key, "") }

// Int returns a setting that is a whole number.
func (c Config) Int(key string, fallback int) int { return setting(c, key, fallback) }

// Float returns a setting that is a number.
func (c Config) Float(key string, fallback float64) float64 { return setting(c, key, fallback) }

// Bool returns a setting that is true or false.
func (c Config) Bool(key string, fallback bool) bool { return setting(c, key, fallback) }

// Duration returns a setting that is written with its unit, as in 1.5s.
func (c Config) Duration(key string, fallback time.Duration) time.Duration {
	return setting(c, key, fallback)
}

// Require is an error, like a value of the wrong type, unless all the keys are set.
func (c Config) Require(keys ...string) {
	for _, key := range keys {
		if !c.Has(key) {
			c.refuse(fmt.Errorf("the setting %s is missing: give it with -c %s=VALUE", key, key))
		}
	}
}

func setting[T any](c Config, key string, fallback T) T {
	value := fallback
	if err := c.Get(key, &value); err != nil {
		c.refuse(err)
		return fallback
	}
	return value
}

// TopologyConfig is the configuration of a topology that is being built.
type TopologyConfig struct {
	Config
	request    *pb.DescribeRequest
	submitting bool
}

func newTopologyConfig(request *pb.DescribeRequest, submitting bool, refuse func(error)) TopologyConfig {
	values := config.Values{}
	maps.Copy(values, config.Merge(request.GetDefaults(), request.GetOverrides()))
	return TopologyConfig{Config{values, refuse}, request, submitting}
}

// Set gives a key a value, unless the command line has.
func (c TopologyConfig) Set(key string, value any) {
	if _, overridden := c.request.GetOverrides()[key]; !overridden {
		c.set(key, value)
	}
}

func (c TopologyConfig) set(key string, value any) {
	if err := c.values.Set(key, value); err != nil {
		c.refuse(err)
	}
}

// Path returns a setting that names a file or folder, or "". Workers run in folders of their own, so a relative path
// is taken to start where the topology was submitted, unless it is the name of a file that was shipped with --file.
func (c TopologyConfig) Path(key string) string {
	path := c.String(key)
	if path == "" || !c.submitting || slices.Contains(c.request.GetFiles(), path) {
		return path
	}
	path, err := filepath.Abs(path)
	if err != nil {
		c.refuse(err)
	}
	c.set(key, path)
	return path
}
