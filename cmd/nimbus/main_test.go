package main

import (
	"bufio"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stormcell-io/stormcell/internal/store/etcdtest"
)

// The test binary stands in for the command when this is set.
const beNimbus = "STORMCELL_TEST_BE_NIMBUS"

func TestMain(m *testing.M) {
	if os.Getenv(beNimbus) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func command(t *testing.T, home string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Dir, cmd.Env = home, []string{beNimbus + "=1", "HOME=" + home, "GORACE=atexit_sleep_ms=0"}
	return cmd
}

// serve runs nimbus until it logs the cue, then sends it the signal. It returns what was printed and what was logged.
func serve(t *testing.T, home, cue string, signal os.Signal, args ...string) (printed, logged string) {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	_, port, _ := net.SplitHostPort(free.Addr().String())
	cmd := command(t, home, append(args, "-c", "nimbus.thrift.port="+port, "-c", "nimbus.election.ttl.secs=3600")...)
	var stdout, log strings.Builder
	cmd.Stdout = &stdout
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(io.TeeReader(stderr, &log)); lines.Scan(); {
		if strings.Contains(lines.Text(), cue) {
			if err := cmd.Process.Signal(signal); err != nil {
				t.Error(err)
			}
		}
	}
	if err := cmd.Wait(); (err != nil) != (signal == os.Kill) || !strings.Contains(log.String(), cue) {
		t.Fatalf("nimbus ended with %v:\n%s", err, &log)
	}
	return stdout.String(), log.String()
}

func TestJoinCommandIsPrintedOnce(t *testing.T) {
	const leads = "this nimbus leads"
	home := t.TempDir()
	printed, logged := serve(t, home, leads, syscall.SIGTERM)
	join := regexp.MustCompile(`supervisor --join (\S+) -c nimbus.seeds=127.0.0.1:\d+\n`).FindStringSubmatch(printed)
	if join == nil || strings.Contains(logged, join[1]) || strings.Contains(logged, "level=ERROR") {
		t.Fatalf("printed:\n%s\nlogged:\n%s", printed, logged)
	}
	// After the kill, the next one leads without waiting an hour for the old lease.
	for _, signal := range []os.Signal{os.Kill, os.Interrupt} {
		if printed, _ := serve(t, home, leads, signal); printed != "" {
			t.Errorf("a later start printed %q", printed)
		}
	}
}

func TestStopsWhileWaitingForEtcd(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	cert, key := etcdtest.Certify(t)
	if printed, _ := serve(t, t.TempDir(), "waiting for etcd at", syscall.SIGTERM, "-c", "storm.etcd.endpoints="+silent.Addr().String(),
		"-c", "storm.etcd.tls.ca="+cert, "-c", "storm.etcd.tls.cert="+cert, "-c", "storm.etcd.tls.key="+key); printed != "" {
		t.Errorf("it printed %q", printed)
	}
}

func TestBadSettings(t *testing.T) {
	for want, args := range map[string][]string{
		"storm.etcd.endpoints": {"-c", "nimbus.seeds=127.0.0.1,127.0.0.2"},
		"absent.yaml":          {"--config", "absent.yaml"},
		"takes no arguments":   {"storm.yaml"},
	} {
		if out, err := command(t, t.TempDir(), args...).CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("nimbus %q ended with %v and %q, want an error with %q", args, err, out, want)
		}
	}
}
