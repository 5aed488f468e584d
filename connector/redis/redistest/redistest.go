// Package redistest runs real Redis servers for tests, on free ports of the loopback address.
//
// It looks for redis-server on the PATH, and then in .cache/redis/bin of the working directory and of each folder
// above it.
package redistest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

const (
	host       = "127.0.0.1"
	startLimit = 30 * time.Second
)

// Options configure a server. The zero value gives one that syncs every write to disk, and has no password.
type Options struct {
	Password string
	// Args are further arguments for redis-server. They beat the package's own.
	Args []string
}

// Server is one redis-server.
type Server struct {
	// Addr is its host:port, which stays the same through a restart.
	Addr string

	dir      string
	password string
	args     []string
	port     string
	busPort  string
	process  *os.Process
	exited   chan struct{}
}

// New starts a server that ends with the test. The test fails if it cannot.
func New(t testing.TB, options Options) *Server {
	t.Helper()
	s, err := Start(t.TempDir(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Kill)
	return s
}

// Start starts a server that keeps its files in dir, and returns once it answers. The caller kills it.
func Start(dir string, options Options) (s *Server, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// Another process can take a free port before the server does.
	for range 3 {
		s = &Server{dir: dir, password: options.Password}
		if s.port, err = freePort(); err != nil {
			return nil, err
		}
		if s.busPort, err = freePort(); err != nil {
			return nil, err
		}
		s.Addr = net.JoinHostPort(host, s.port)
		s.args = slices.Concat([]string{
			"--bind", host, "--port", s.port, "--cluster-port", s.busPort, "--dir", dir, "--requirepass", options.Password,
			"--save", "", "--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0",
		}, options.Args)
		if err = s.Restart(); err == nil {
			return s, nil
		}
	}
	return nil, err
}

// URL returns the server's redis:// URL, without the password.
func (s *Server) URL() string { return "redis://" + s.Addr }

// Client returns a new client of this server alone, which the caller closes.
func (s *Server) Client() *goredis.Client {
	return goredis.NewClient(&goredis.Options{Addr: s.Addr, Password: s.password, MaxRetries: -1})
}

// Signal sends the server a signal, such as SIGSTOP to freeze it.
func (s *Server) Signal(signal os.Signal) error { return s.process.Signal(signal) }

// Kill ends the server as a crash would, if it is running.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Kill() // It may have ended already.
		<-s.exited
	}
}

// Restart kills the server, starts it on the same port and files, and returns once it has loaded them.
func (s *Server) Restart() error {
	s.Kill()
	program, err := find()
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(program, s.args...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, dieWithParent()
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // The log says why.
		close(exited)
	}()

	// The log, unlike an answer on the port, can only come from this process.
	if err := s.await("start", func() bool { return strings.Contains(s.log(), "Ready to accept connections") }); err != nil {
		s.Kill()
		return err
	}
	return nil
}

func (s *Server) log() string {
	text, _ := os.ReadFile(filepath.Join(s.dir, "log")) // An unreadable log is an empty one.
	return string(text)
}

func (s *Server) await(what string, done func() bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), startLimit)
	defer cancel()
	for !done() {
		select {
		case <-time.After(10 * time.Millisecond):
			continue
		case <-s.exited:
		case <-ctx.Done():
		}
		return fmt.Errorf("redis-server at %s did not %s; its log:\n%s", s.Addr, what, s.log())
	}
	return nil
}

func find() (string, error) {
	if program, err := exec.LookPath("redis-server"); err == nil {
		return program, nil
	}
	dir, err := os.Getwd()
	for previous := ""; err == nil && dir != previous; previous, dir = dir, filepath.Dir(dir) {
		if program, err := exec.LookPath(filepath.Join(dir, ".cache", "redis", "bin", "redis-server")); err == nil {
			return program, nil
		}
	}
	return "", errors.New("redis-server is not on the PATH: install Redis 7 or later, or run Stormcell's scripts/need-redis")
}

func freePort() (string, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(host)})
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}
