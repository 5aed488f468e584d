package dev_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stormcell-io/stormcell/client"
	"github.com/stormcell-io/stormcell/internal/config"
	"github.com/stormcell-io/stormcell/internal/dev"
)

func TestStartAndClose(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	cluster, err := dev.Start(ctx, dev.Options{Dir: dir, Supervisors: 2})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	if got := dev.Find(dir); got != cluster.ConfigFile {
		t.Errorf("Find gave %q; want %q", got, cluster.ConfigFile)
	}
	c, err := cluster.Client()
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()

	nodes, err := c.Nodes(ctx)
	if err != nil || len(nodes) != 2 {
		t.Fatalf("got %+v, %v; want 2 nodes", nodes, err)
	}
	if !nodes[0].Connected || !nodes[1].Connected || nodes[1].Ports[0] != nodes[0].Ports[dev.Slots-1]+1 {
		t.Errorf("got %+v; want both connected, with ports in a row", nodes)
	}
	if _, err := c.Kill(ctx, "absent", client.KillOptions{}); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("killing an unknown topology gave %v", err)
	}
	if _, err := c.CreateToken(ctx, client.JoinToken, -time.Second); !errors.Is(err, client.ErrInvalid) {
		t.Errorf("a token with no life gave %v", err)
	}

	if err := cluster.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := c.List(ctx); !errors.Is(err, client.ErrUnreachable) || !strings.Contains(err.Error(), cluster.Addr) {
		t.Errorf("a closed cluster gave %v", err)
	}
	if got := dev.Find(dir); got != "" {
		t.Errorf("Find gave %q for a closed cluster", got)
	}
}

func TestFailedStartReleasesTheFolder(t *testing.T) {
	dir := t.TempDir()
	for key, want := range map[string]string{"nimbus.seeds": "dev sets nimbus.seeds itself", "topology.worker": "did you mean topology.workers?"} {
		_, err := dev.Start(t.Context(), dev.Options{Dir: dir, Supervisors: 1, Settings: config.Values{key: "1"}})
		if err == nil || !strings.Contains(err.Error(), want) || dev.Find(dir) != "" {
			t.Errorf("%s gave %v, and Find %q", key, err, dev.Find(dir))
		}
	}
}
