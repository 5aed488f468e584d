package proc

import (
	"os"
	"syscall"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	if os.Getenv("MARK") != "" {
		time.Sleep(time.Minute)
		return
	}
	m.Run()
}

// marked starts a process, and finds it by its mark.
func marked(t *testing.T) (*Process, Entry) {
	t.Helper()
	mark := t.TempDir() + "/"
	p, err := Start(Command{Path: os.Args[0], Env: []string{"MARK=" + mark}, Output: os.Stderr})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Signal(syscall.SIGKILL); <-p.Done() })
	for range 1000 {
		if found, _ := Find("MARK", mark); len(found) == 1 {
			return p, found[0]
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Fatal("the process was not found")
	return nil, Entry{}
}

func TestAdoptedProcessIsStopped(t *testing.T) {
	started, entry := marked(t)
	adopted, err := entry.Adopt()
	if err != nil || adopted.Pid != started.Pid || entry.Session != started.Pid {
		t.Fatalf("adopting %+v: %v", entry, err)
	}
	if err := adopted.Stop(t.Context(), time.Minute); err != nil {
		t.Fatal(err)
	}
	if exit := started.Exit(); exit != (Exit{-1, "signal: terminated"}) {
		t.Errorf("it ended with %+v", exit)
	}
}

func TestHeirToAPidIsLeftAlone(t *testing.T) {
	_, stale := marked(t)
	heir, _ := marked(t)
	stale.Pid, stale.Session = heir.Pid, heir.Pid
	if _, err := stale.Adopt(); err == nil {
		t.Error("the heir was adopted")
	}
	stale.Kill()
	heir.Signal(syscall.SIGTERM)
	if exit := heir.Exit(); exit.Reason != "signal: terminated" {
		t.Errorf("the heir ended with %+v", exit)
	}
}
