package redis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stormcell-io/stormcell/connector/redis/redistest"
	"github.com/stormcell-io/stormcell/storm/store"
	"github.com/stormcell-io/stormcell/storm/store/storetest"
)

const password = "hunter2/#?@"

func open(t *testing.T, topology, config string) store.Store {
	t.Helper()
	s, err := Store.Open(topology, []byte(config))
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v; want an error with %s, and without the password", err, part)
		}
	}
}

func conforms(config string) func(*testing.T) {
	return func(t *testing.T) {
		storetest.Run(t, func(topology string) (store.Store, error) { return Store.Open(topology, []byte(config)) })
	}
}

// survives checks that one handle reports an outage as such, and afterwards finds all that it wrote.
func survives(config, address string, crash func(), restart func() error) func(*testing.T) {
	return func(t *testing.T) {
		ctx, s := t.Context(), open(t, "restarted", config)
		must(t, s.PutChunk(ctx, "a", []byte("data")))
		must(t, s.SwapRoot(ctx, nil, []byte("one")))

		crash()
		_, getErr := s.GetChunk(ctx, "a")
		_, rootErr := s.Root(ctx)
		for _, err := range []error{getErr, rootErr, s.SwapRoot(ctx, []byte("one"), []byte("lost"))} {
			if wantError(t, err, address); errors.Is(err, store.ErrNoChunk) || errors.Is(err, store.ErrConflict) {
				t.Errorf("an outage gave %v", err)
			}
		}

		must(t, restart())
		// The client waits a little before it dials a server that was down.
		for deadline := time.Now().Add(30 * time.Second); rootErr != nil && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
			_, rootErr = s.Root(ctx)
		}
		must(t, s.SwapRoot(ctx, []byte("one"), []byte("two")))
		if data, err := s.GetChunk(ctx, "a"); err != nil || string(data) != "data" {
			t.Errorf("the chunk is %q, %v", data, err)
		}
	}
}

func TestSingleServer(t *testing.T) {
	t.Parallel()
	server := redistest.New(t, redistest.Options{Password: password})
	config := fmt.Sprintf(`{"url": %q, "password": %q}`, server.URL(), password)
	t.Run("restart", survives(config, server.Addr, server.Kill, server.Restart))
	t.Run("conforms", conforms(config))

	_, err := open(t, "a", fmt.Sprintf(`{"url": "redis://:hunter2@%s"}`, server.Addr)).Root(t.Context())
	wantError(t, err, server.Addr, `check "username" and "password"`)
	_, err = open(t, "a", fmt.Sprintf(`{"cluster": [%q], "password": %q}`, server.Addr, password)).Root(t.Context())
	wantError(t, err, `name a single server with "url"`)
}

func TestCluster(t *testing.T) {
	t.Parallel()
	nodes := redistest.NewCluster(t, redistest.Options{Password: password})
	config := fmt.Sprintf(`{"cluster": [%q], "password": %q}`, nodes[0].Addr, password)
	t.Run("restart", survives(config, nodes[0].Addr, nodes.Kill, func() error {
		return errors.Join(nodes[0].Restart(), nodes[1].Restart(), nodes[2].Restart(), nodes.Await())
	}))
	t.Run("conforms", conforms(config))

	storms := fmt.Sprintf(`{"jedisClusterConfig": {"nodes": [%q, %q], "timeout": 20000, "maxRedirections": 5, "password": %q}}`,
		nodes[1].Addr, nodes[2].Addr, password)
	if root, err := open(t, "restarted", storms).Root(t.Context()); err != nil || string(root) != "two" {
		t.Errorf("through Storm's config the root is %q, %v", root, err)
	}

	var refusals []error
	for _, node := range nodes {
		client := node.Client()
		if client.DBSize(t.Context()).Val() == 0 {
			t.Errorf("no topology was stored on %s", node.Addr)
		}
		client.Close()
		if _, err := open(t, "a", fmt.Sprintf(`{"url": %q, "password": %q}`, node.URL(), password)).Root(t.Context()); err != nil {
			refusals = append(refusals, err)
		}
	}
	wantError(t, errors.Join(refusals...), `name the nodes of a Cluster with "cluster"`)
	_, err := open(t, "a", fmt.Sprintf(`{"cluster": [%q], "password": "hunter2"}`, nodes[0].Addr)).Root(t.Context())
	wantError(t, err, `check "username" and "password"`)
}

func TestKeysThroughStormsConfig(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), redistest.New(t, redistest.Options{Password: password})
	host, port, _ := strings.Cut(server.Addr, ":")
	pool := fmt.Sprintf(`"jedisPoolConfig": {"host": %q, "port": %s, "database": 3, "password": %q}`, host, port, password)
	s := open(t, "word {count}", `{"keyClass": "java.lang.String", `+pool+`}`)
	must(t, s.PutChunk(ctx, "a", nil))
	must(t, s.SwapRoot(ctx, nil, []byte("one")))
	must(t, open(t, "word {count}", `{"prefix": "staging", `+pool+`}`).SwapRoot(ctx, nil, []byte("other")))

	client := server.Client()
	defer client.Close()
	conn := client.Conn()
	defer conn.Close()
	must(t, conn.Select(ctx, 3).Err())
	got := conn.Keys(ctx, "*").Val()
	slices.Sort(got)
	want := []string{
		"staging:{word+%7Bcount%7D}:root",
		"stormcell:{word+%7Bcount%7D}:chunk:a", "stormcell:{word+%7Bcount%7D}:chunks", "stormcell:{word+%7Bcount%7D}:root",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the keys are %q; want %q", got, want)
	}
}

// The server stays frozen, and the other limits are days, so a call that missed its own would never return.
func TestFrozenServer(t *testing.T) {
	t.Parallel()
	server := redistest.New(t, redistest.Options{})
	patient := open(t, "a", fmt.Sprintf(`{"url": %q, "timeout.ms": 1000000000}`, server.URL()))
	must(t, patient.PutChunk(t.Context(), "a", nil))
	must(t, server.Signal(syscall.SIGSTOP))

	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(50*time.Millisecond, cancel)
	if _, err := patient.ListChunks(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled call gave %v", err)
	}
	ctx, cancel = context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := patient.Root(ctx)
	wantError(t, err, server.Addr)
	_, err = open(t, "a", fmt.Sprintf(`{"url": "%s?read_timeout=240h", "timeout.ms": 100}`, server.URL())).Root(t.Context())
	wantError(t, err, server.Addr)
}

func TestFullServer(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), redistest.New(t, redistest.Options{})
	s := open(t, "a", fmt.Sprintf(`{"url": %q}`, server.URL()))
	must(t, s.PutChunk(ctx, "kept", []byte("data")))
	client := server.Client()
	defer client.Close()
	must(t, client.ConfigSet(ctx, "maxmemory", "1").Err())

	wantError(t, s.PutChunk(ctx, "refused", []byte("data")), "raise the server's maxmemory")
	if ids, err := s.ListChunks(ctx); err != nil || !slices.Equal(ids, []string{"kept"}) {
		t.Errorf("the chunks are %q, %v", ids, err)
	}
	// These two are how room is made, so they have to work.
	must(t, s.SwapRoot(ctx, nil, []byte("one")))
	must(t, s.DeleteChunks(ctx, []string{"kept"}))
	if keys := client.Keys(ctx, "*").Val(); !slices.Equal(keys, []string{"stormcell:{a}:root"}) {
		t.Errorf("the keys are %q; want only the root", keys)
	}
}

func TestServerThatQuotesThePassword(t *testing.T) {
	t.Parallel()
	server := redistest.New(t, redistest.Options{Args: []string{"--rename-command", "AUTH", "", "--rename-command", "HELLO", ""}})
	_, err := open(t, "a", fmt.Sprintf(`{"url": %q, "password": "hunter2"}`, server.URL())).Root(t.Context())
	wantError(t, err, "unknown command")
}
