package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/stormcell-io/stormcell/client"
	"github.com/stormcell-io/stormcell/test/chaos/gate"
)

// The cluster's timeouts, shortened. Workers and supervisors report once a second, so these are about the least.
const (
	silenceLimit   = 3 * time.Second // of a worker, and of a node
	electionTTL    = 2 * time.Second
	messageTimeout = 2 * time.Second
)

// cluster is the daemons, each on a host of its own.
type cluster struct {
	dir                    string
	network                *network
	etcds, nimbuses, nodes []*daemon
	etcdClient             *http.Client
	admin                  *client.Client
}

func (c *cluster) path(names ...string) string { return filepath.Join(c.dir, filepath.Join(names...)) }

func (c *cluster) gate() gate.Gate { return gate.Gate(c.dir) }

func (c *cluster) daemons() []*daemon { return slices.Concat(c.etcds, c.nimbuses, c.nodes) }

// start starts what close stops, which must be called even after an error.
func (c *cluster) start(ctx context.Context) (err error) {
	if c.etcds, err = c.addDaemons("etcd", 3); err != nil {
		return err
	}
	if c.nimbuses, err = c.addDaemons("nimbus", 2); err != nil {
		return err
	}
	if c.nodes, err = c.addDaemons("node", 4); err != nil {
		return err
	}
	if err := c.startEtcd(); err != nil {
		return err
	}
	if err := c.startNimbuses(ctx); err != nil {
		return err
	}
	return c.startNodes(ctx)
}

func (c *cluster) addDaemons(kind string, count int) (daemons []*daemon, err error) {
	for i := range count {
		h, err := c.network.addHost()
		if err != nil {
			return nil, err
		}
		name := fmt.Sprint(kind, i+1)
		daemons = append(daemons, &daemon{host: h, name: name, dir: c.path(name), port: c.network.freePort()})
	}
	return daemons, nil
}

func (c *cluster) startEtcd() error {
	clientTLS, err := writeEtcdCertificate(c.path("etcd.crt"), c.path("etcd.key"), c.etcds)
	if err != nil {
		return err
	}
	c.etcdClient = &http.Client{Transport: &http.Transport{TLSClientConfig: clientTLS}, Timeout: time.Second}
	security := map[string]any{
		"cert-file": c.path("etcd.crt"), "key-file": c.path("etcd.key"), "trusted-ca-file": c.path("etcd.crt"), "client-cert-auth": true,
	}
	var peerURLs, members []string
	for _, d := range c.etcds {
		url := fmt.Sprintf("https://%s:%d", d.ip, c.network.freePort())
		peerURLs, members = append(peerURLs, url), append(members, d.name+"="+url)
	}
	for i, d := range c.etcds {
		err = errors.Join(err, d.install(map[string]any{
			"name": d.name, "data-dir": filepath.Join(d.dir, "data"), "initial-cluster": strings.Join(members, ","),
			"listen-peer-urls": peerURLs[i], "initial-advertise-peer-urls": peerURLs[i],
			"listen-client-urls": "https://" + d.address(), "advertise-client-urls": "https://" + d.address(),
			"client-transport-security": security, "peer-transport-security": security,
			"heartbeat-interval": 50, "election-timeout": 500, "log-level": "warn", "enable-grpc-gateway": false,
		}, c.path("bin", "etcd"), string(c.gate())), d.start())
	}
	return err
}

// settings returns what every storm.yaml has.
func (c *cluster) settings(d *daemon) map[string]any {
	var seeds []string
	for _, n := range c.nimbuses {
		seeds = append(seeds, n.address())
	}
	return map[string]any{"storm.local.dir": d.dir, "storm.local.hostname": d.ip, "nimbus.seeds": seeds}
}

func (c *cluster) startNimbuses(ctx context.Context) error {
	var endpoints []string
	for _, d := range c.etcds {
		endpoints = append(endpoints, "https://"+d.address())
	}
	for _, d := range c.nimbuses {
		s := c.settings(d)
		s["nimbus.thrift.port"], s["storm.etcd.endpoints"] = d.port, endpoints
		s["storm.etcd.tls.ca"], s["storm.etcd.tls.cert"], s["storm.etcd.tls.key"] = c.path("etcd.crt"), c.path("etcd.crt"), c.path("etcd.key")
		s["nimbus.supervisor.timeout.secs"], s["nimbus.election.ttl.secs"] = silenceLimit.Seconds(), electionTTL.Seconds()
		s["topology.message.timeout.secs"], s["topology.retry.max.backoff.ms"] = messageTimeout.Seconds(), 200
		if err := errors.Join(d.install(s, c.path("bin", "nimbus"), "--config"), d.start()); err != nil {
			return err
		}
	}
	return await(ctx, "the first nimbus's credentials", func(context.Context) (err error) {
		// A copy, since the nimbus may lose its disk.
		own := c.path("admin")
		if err := errors.Join(os.RemoveAll(own), os.CopyFS(own, os.DirFS(filepath.Join(c.nimbuses[0].dir, "admin")))); err != nil {
			return err
		}
		c.admin, err = client.Dial(client.Options{ConfigFile: c.nimbuses[0].configFile(), Credentials: own})
		return err
	})
}

func (c *cluster) startNodes(ctx context.Context) error {
	var token client.Token
	err := await(ctx, "a join token", func(ctx context.Context) (err error) {
		token, err = c.admin.CreateToken(ctx, client.JoinToken, time.Hour)
		return err
	})
	if err != nil {
		return err
	}
	for _, d := range c.nodes {
		s := c.settings(d)
		s["supervisor.id"], s["supervisor.join.token"], s["supervisor.slots.ports"] = d.name, token.Text, []int{d.port, c.network.freePort()}
		s["supervisor.worker.timeout.secs"], s["supervisor.worker.shutdown.sleep.secs"] = silenceLimit.Seconds(), 1
		err = errors.Join(err, d.install(s, c.path("bin", "supervisor"), "--config"), d.start())
	}
	return err
}

// whole returns the leading nimbus, or says which daemon is not playing its part.
func (c *cluster) whole(ctx context.Context) (leader *daemon, err error) {
	for _, d := range c.daemons() {
		if !d.running() {
			return nil, fatal(fmt.Errorf("%s has exited", d))
		}
	}
	for _, d := range c.etcds {
		response, err := c.etcdClient.Get("https://" + d.address() + "/health")
		if err != nil {
			return nil, err
		}
		response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return nil, fmt.Errorf("%s is not healthy", d)
		}
	}
	view, err := c.admin.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	for _, d := range c.nodes {
		if !slices.ContainsFunc(view.Nodes, func(n client.Node) bool { return n.ID == d.name && n.Connected }) {
			return nil, fmt.Errorf("%s does not attend", d)
		}
	}
	i := slices.IndexFunc(c.nimbuses, func(d *daemon) bool { return d.address() == view.Leader })
	if i < 0 || len(view.Nimbuses) != len(c.nimbuses) {
		return nil, fmt.Errorf("the nimbuses are %v, led by %q", view.Nimbuses, view.Leader)
	}
	return c.nimbuses[i], nil
}

// close kills all that start and the supervisors started, and fails if anything is left.
func (c *cluster) close(ctx context.Context) error {
	if c.admin != nil {
		c.admin.Close()
	}
	for _, d := range c.daemons() {
		if d.running() {
			_ = d.signal(syscall.SIGKILL) // it may just have exited
			<-d.exited
		}
	}
	err := await(ctx, "the workers to die", func(context.Context) error {
		workers, err := c.workers()
		for _, w := range workers {
			w.kill()
		}
		return errors.Join(err, noneLeft(workers))
	})
	return errors.Join(err, c.network.close())
}
