package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/stormcell-io/stormcell/client"
	"github.com/stormcell-io/stormcell/internal/config"
	"github.com/stormcell-io/stormcell/internal/dev"
	"github.com/stormcell-io/stormcell/internal/stormyaml"
)

// remote is [action] for a command that talks to nimbus.
func (a *app) remote(do func(ctx context.Context, c *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return action(func(ctx context.Context, args []string) error {
		opts := a.clientOptions()
		c, err := client.Dial(opts)
		if err == nil {
			defer c.Close()
			err = do(ctx, c, args)
		}
		if a.nothingConfigured(opts) && (errors.Is(err, client.ErrNoCredentials) || errors.Is(err, client.ErrUnreachable)) {
			const next = "start one with `stormctl dev`, or name one with --config FILE or -c nimbus.seeds=HOST"
			if errors.Is(err, client.ErrUnreachable) {
				return fmt.Errorf("no cluster is running: %s\n%w", next, err)
			}
			return fmt.Errorf("no cluster is running, or none that this user has logged in to: %s", next)
		}
		return err
	})
}

// clientOptions picks the cluster: the one that the user names, else a running stormctl dev, else the usual file's.
func (a *app) clientOptions() client.Options {
	opts := client.Options{ConfigFile: a.configFile, Settings: asJSON(a.settings)}
	if a.configFile == "" && os.Getenv(stormyaml.ConfDirEnv) == "" && !a.settings.Has("nimbus.seeds") {
		opts.ConfigFile = dev.Find(dev.DefaultDir())
		if usual := stormyaml.Find(); opts.ConfigFile != "" && usual != "" {
			fmt.Fprintf(a.stderr, "Using the running `stormctl dev`, not %s.\n", usual)
		}
	}
	return opts
}

func (a *app) nothingConfigured(opts client.Options) bool {
	return opts.ConfigFile == "" && !a.settings.Has("nimbus.seeds") && stormyaml.Find() == ""
}

// topologySettings are the -c settings that are not meant for stormctl itself.
func (a *app) topologySettings() config.Values {
	values := config.Values{}
	for key, text := range a.settings {
		if !stormyaml.IsClusterKey(key) {
			values[key] = text
		}
	}
	return values
}

func asJSON(values config.Values) map[string]any {
	settings := make(map[string]any, len(values))
	for key, text := range values {
		settings[key] = json.RawMessage(text)
	}
	return settings
}
