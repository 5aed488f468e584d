// Package etcdtest runs a real etcd cluster on loopback for a test, whose members can be stopped and cut off.
package etcdtest

import (
	"crypto/x509"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"
)

// Cluster is an etcd cluster, which is stopped when its test ends.
type Cluster struct {
	// CertFile and KeyFile are what clients must show. The certificate is the members' too, and its own CA.
	CertFile, KeyFile string

	t       testing.TB
	members []*member
}

// A member is reached through proxies, so that it keeps its addresses while it is stopped.
type member struct {
	cfg          *embed.Config
	client, peer *Proxy
	etcd         *embed.Etcd // nil while stopped
}

// Start starts a cluster of that size. Clients must use mutual TLS.
func Start(t testing.TB, size int) *Cluster {
	t.Helper()
	c := &Cluster{t: t}
	c.CertFile, c.KeyFile = Certify(t)
	clientTLS := transport.TLSInfo{CertFile: c.CertFile, KeyFile: c.KeyFile, TrustedCAFile: c.CertFile, ClientCertAuth: true}
	var peers []string
	for i := range size {
		m := &member{cfg: embed.NewConfig(), client: NewProxy(t, ""), peer: NewProxy(t, "")}
		m.cfg.Name, m.cfg.Dir, m.cfg.ClientTLSInfo = fmt.Sprint("m", i), t.TempDir(), clientTLS
		m.cfg.ListenClientUrls = []url.URL{{Scheme: "https", Host: "127.0.0.1:0"}}
		m.cfg.AdvertiseClientUrls = []url.URL{{Scheme: "https", Host: m.client.Addr()}}
		m.cfg.ListenPeerUrls = []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
		m.cfg.AdvertisePeerUrls = []url.URL{{Scheme: "http", Host: m.peer.Addr()}}
		m.cfg.TickMs, m.cfg.ElectionMs, m.cfg.UnsafeNoFsync, m.cfg.EnableGRPCGateway = 50, 500, true, false
		m.cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
		peers = append(peers, m.cfg.Name+"=http://"+m.peer.Addr())
		c.members = append(c.members, m)
	}
	for _, m := range c.members {
		m.cfg.InitialCluster = strings.Join(peers, ",")
	}
	t.Cleanup(c.Stop)
	c.Restart()
	return c
}

// Certify writes a self-signed certificate for both ends of a connection on loopback.
func Certify(t testing.TB) (certFile, keyFile string) {
	t.Helper()
	files, err := transport.SelfCert(zap.NewNop(), t.TempDir(), []string{"127.0.0.1:0"}, 1, x509.ExtKeyUsageClientAuth)
	if err != nil {
		t.Fatal(err)
	}
	return files.CertFile, files.KeyFile
}

// Endpoints lists the members' client URLs.
func (c *Cluster) Endpoints() (endpoints []string) {
	for _, m := range c.members {
		endpoints = append(endpoints, m.cfg.AdvertiseClientUrls[0].String())
	}
	return endpoints
}

// Restart starts the members that are stopped, and waits until all serve.
func (c *Cluster) Restart() {
	c.t.Helper()
	for _, m := range c.members {
		if m.etcd != nil {
			continue
		}
		etcd, err := embed.StartEtcd(m.cfg)
		if err != nil {
			c.t.Fatal(err)
		}
		m.etcd = etcd
		m.client.point(etcd.Clients[0].Addr().String())
		m.peer.point(etcd.Peers[0].Addr().String())
	}
	for _, m := range c.members {
		select {
		case <-m.etcd.Server.ReadyNotify():
		case <-time.After(time.Minute):
			c.t.Fatalf("etcd member %s is not ready", m.cfg.Name)
		}
	}
}

// Stop stops every member.
func (c *Cluster) Stop() {
	var stopping sync.WaitGroup
	for _, m := range c.members {
		m.cut()
	}
	for _, m := range c.members {
		stopping.Go(m.stop)
	}
	stopping.Wait()
}

// StopLeader stops the member that leads etcd, without a handover, and waits for the rest to elect another.
func (c *Cluster) StopLeader() {
	c.t.Helper()
	m := c.leader()
	m.cut()
	m.stop()
	c.leader()
}

func (c *Cluster) leader() *member {
	c.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		for _, m := range c.members {
			if m.etcd != nil && m.etcd.Server.Leader() == m.etcd.Server.MemberID() {
				return m
			}
		}
	}
	c.t.Fatal("etcd has no leader")
	return nil
}

func (m *member) cut() {
	m.client.point("")
	m.peer.point("")
}

func (m *member) stop() {
	if m.etcd != nil {
		m.etcd.Server.HardStop()
		m.etcd.Close()
		m.etcd = nil
	}
}

// Client is a way into the first member that is running, good until that stops.
func (c *Cluster) Client() *clientv3.Client {
	c.t.Helper()
	for _, m := range c.members {
		if m.etcd != nil {
			client := v3client.New(m.etcd.Server)
			c.t.Cleanup(func() { client.Close() })
			return client
		}
	}
	c.t.Fatal("etcd is stopped")
	return nil
}

// Shrink erases all that was deleted or replaced up to a revision.
func (c *Cluster) Shrink(revision int64) {
	c.t.Helper()
	_, err := c.Client().Compact(c.t.Context(), revision, clientv3.WithCompactPhysical())
	for _, m := range c.members {
		if err == nil && m.etcd != nil {
			err = m.etcd.Server.Defragment()
		}
	}
	if err != nil {
		c.t.Fatal(err)
	}
}
