package supervisor

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stormcell-io/stormcell/internal/blob"
	"github.com/stormcell-io/stormcell/internal/pki"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

func TestWorkerFromSubmitToKill(t *testing.T) {
	r := newRig(t)
	check(os.RemoveAll(r.home.blobs()))
	r.startDaemon(false)
	wc := r.topology("wc", 0, "")
	wc.Program.Files = map[string]string{"spec": r.put("shipped")}
	wc.Config["topology.environment"] = `{"COLOUR": "blue; $HOME"}`
	wc.Workers[0].MemoryMb = 256
	r.assign(wc)
	slot := r.running(0)

	if got := string(must(os.ReadFile(r.file(slot, "work/spec")))); got != "shipped" {
		t.Errorf("the shipped file holds %q", got)
	}
	var env []string
	check(json.Unmarshal(must(os.ReadFile(r.file(slot, "work/environment"))), &env))
	wantText(t, strings.Join(env, "\n"), "GOMEMLIMIT=256MiB", "COLOUR=blue; $HOME", "PATH=")
	if strings.Contains(strings.Join(env, "\n"), r.token) {
		t.Errorf("the join token is in the worker's environment: %q", env)
	}
	if mode := must(os.Stat(r.file(slot, specName))).Mode(); mode != 0o600 {
		t.Errorf("the spec's mode is %v", mode)
	}
	if !os.SameFile(must(os.Stat(r.file(slot, programName))), must(os.Stat(filepath.Join(r.home.blobs(), "v1", programDigest())))) {
		t.Error("the program is a copy of the cached one")
	}
	if pid := int(slot.GetPid()); must(syscall.Getpgid(pid)) != pid {
		t.Error("the worker has no process group of its own")
	}
	wantText(t, string(must(os.ReadFile(r.home.log(placementOf(slot.GetPort(), slot.GetId()))))), "alive")

	killed := r.topology("wc", 0, "")
	killed.Directive.Status = pb.Status_STATUS_KILLED
	r.assign(killed)
	r.await(0, "the same process to drain", func(s *pb.SlotReport) bool {
		return s.GetPid() == slot.GetPid() && s.GetReport().GetPhase() == pb.Phase_PHASE_DRAINED
	})
	r.assign()
	r.free(0)
	if pids := r.pids(); pids != nil {
		t.Errorf("the slot is free, but %v run", pids)
	}
}

func TestCrashLoopIsReportedWithoutSecrets(t *testing.T) {
	r := newRig(t)
	r.start()
	r.assign(r.topology("wc", 0, "crash"))
	exit := r.await(0, "a backoff", func(s *pb.SlotReport) bool {
		return s.GetRestarts() >= 2 && s.GetState() == pb.SlotState_SLOT_STATE_BACKOFF && s.GetPid() == 0
	}).GetLastExit()
	if exit.GetCode() != 3 || exit.GetReason() != "exit status 3" ||
		strings.Count(exit.GetOutput(), "cannot log in") != 1 || strings.Contains(exit.GetOutput(), "hunter2") {
		t.Errorf("the last exit is %v", exit)
	}
}

func TestRestartsNeedNoNimbus(t *testing.T) {
	r := newRig(t)
	s := r.start()
	r.assign(r.topology("wc", 0, ""))
	last := r.running(0).GetPid()
	r.server.Stop()
	replaced := func() bool {
		pids := r.pids()
		if len(pids) != 1 || pids[0] == last {
			return false
		}
		last = pids[0]
		return true
	}
	for range 3 { // from the second on, the folder is laid out again
		signalPid(last, syscall.SIGKILL)
		r.eventually("the worker is restarted", replaced)
	}
	check(s.StopWorkers(t.Context()))
	check(s.Close())
	r.start()
	r.eventually("the stored assignment is run", replaced)
	r.bounceNimbus()
	if got := r.running(0).GetPid(); got != last {
		t.Errorf("nimbus's return replaced %d by %d", last, got)
	}
}

func TestSilentWorkersAreReplaced(t *testing.T) {
	r := newRig(t)
	r.start()
	wc := r.topology("wc", 0, "")
	wc.Config["topology.worker.timeout.secs"] = "2"
	r.assign(wc)
	first := r.running(0)
	signalPid(first.GetPid(), syscall.SIGSTOP)
	wantText(t, r.running(0, first).GetLastExit().GetReason(), "silent for 2")
}

func TestWorkerThatNeverReportsIsReplaced(t *testing.T) {
	r := newRig(t)
	r.cluster.Supervisor.StartTimeout = 300 * time.Millisecond
	r.start()
	r.assign(r.topology("wc", 0, "mute"))
	wantText(t, r.failure(0).GetReason(), "silent for")
}

func TestFrozenSupervisorSparesItsWorkers(t *testing.T) {
	r := newRig(t)
	r.cluster.Supervisor.WorkerTimeout = 2 * time.Second
	daemon, _ := r.startDaemon(false)
	wc := r.topology("wc", 0, "")
	r.assign(wc)
	before := r.running(0)
	signalPid(daemon, syscall.SIGSTOP)
	time.Sleep(3 * time.Second)
	signalPid(daemon, syscall.SIGCONT)
	r.assign(wc)
	if after := r.running(0); after.GetPid() != before.GetPid() {
		t.Errorf("the worker was replaced: %v", after.GetLastExit())
	}
}

func TestSuccessorWaitsForAStubbornWorker(t *testing.T) {
	for name, slot := range map[string]int{"same slot": 0, "other slot": 1} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.cluster.Supervisor.ShutdownGrace = time.Second
			r.start()
			r.assign(r.topology("wc", 0, "stubborn"))
			old := r.running(0)
			next := r.topology("wc", slot, "")
			next.Workers[0].Id.Placement++
			r.assign(next)
			r.await(slot, "the successor's process", func(s *pb.SlotReport) bool { return s.GetId().GetPlacement() == 2 && s.GetPid() != 0 })
			if slices.Contains(r.pids(), old.GetPid()) {
				t.Error("both workers run")
			}
		})
	}
}

func TestDescendantsEndWithTheirWorker(t *testing.T) {
	r := newRig(t)
	r.start()
	r.assign(r.topology("wc", 0, "parent"))
	first := r.running(0)
	child := r.descendant(first, "child")
	if !slices.Contains(r.pids(), child) {
		t.Fatal("the child does not run")
	}
	signalPid(first.GetPid(), syscall.SIGKILL)
	if second := r.running(0, first); second.GetRestarts() != 1 || second.GetLastExit().GetReason() != "signal: killed" {
		t.Errorf("the slot is %v", second)
	}
	r.eventually("the child has ended", func() bool { return !slices.Contains(r.pids(), child) })
	r.assign()
	r.eventually("those that left the group have ended too", func() bool { return r.pids() == nil })
}

func TestAdoption(t *testing.T) {
	for name, damage := range map[string]func(path string){
		"intact":      func(string) {},
		"removed":     func(path string) { check(os.Remove(path)) },
		"emptied":     func(path string) { overwrite(path, nil) },
		"truncated":   func(path string) { overwrite(path, must(os.ReadFile(path))[:min(40, must(os.Stat(path)).Size())]) },
		"zero-filled": func(path string) { overwrite(path, make([]byte, min(4096, must(os.Stat(path)).Size()))) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			_, kill := r.startDaemon(false)
			kept := r.topology("kept", 0, "parent")
			r.assign(kept, r.topology("dropped", 1, "stubborn"))
			before, dropped := r.running(0), r.running(1)
			child := r.descendant(before, "child")
			kill()
			check(filepath.WalkDir(r.home.root, func(path string, entry os.DirEntry, err error) error {
				if err == nil && !entry.IsDir() {
					damage(path)
				}
				return err
			}))

			r.assign(kept)
			r.start()
			if after := r.running(0); after.GetPid() != before.GetPid() || after.GetStarted().AsTime().Sub(before.GetStarted().AsTime()).Abs() > 5*time.Second {
				t.Fatalf("the slot was %v and is %v", before, after)
			}
			r.free(1)
			if pids := r.pids(); slices.Contains(pids, dropped.GetPid()) || len(pids) != 3 {
				t.Errorf("%v run; want the kept worker and its two children", pids)
			}
			signalPid(before.GetPid(), syscall.SIGKILL)
			r.running(0, before)
			r.eventually("the adopted worker's child has ended", func() bool { return !slices.Contains(r.pids(), child) })
		})
	}
}

func TestTetheredWorkersDieWithTheProcess(t *testing.T) {
	r := newRig(t)
	_, kill := r.startDaemon(true)
	r.assign(r.topology("wc", 0, "parent"))
	escaped := r.descendant(r.running(0), "escaped")
	kill()
	r.eventually("the worker's group has ended", func() bool { return slices.Equal(r.pids(), []uint32{escaped}) })
}

func TestStopWorkersAndTheLock(t *testing.T) {
	r := newRig(t)
	s := r.start()
	r.assign(r.topology("wc", 0, "stubborn"))
	slot := r.running(0)
	_, err := Start(t.Context(), r.cluster, r.log())
	wantText(t, errorText(err), "another supervisor", "storm.local.dir")
	wantText(t, errorText(StopWorkers(t.Context(), r.cluster, r.log())), "stop it first")
	check(s.Close())
	if pids := r.pids(); !slices.Equal(pids, []uint32{slot.GetPid()}) {
		t.Errorf("after Close %v run", pids)
	}
	check(StopWorkers(t.Context(), r.cluster, r.log()))
	if pids := r.pids(); pids != nil {
		t.Errorf("after StopWorkers %v run", pids)
	}
}

func errorText(err error) string {
	if err == nil {
		return "no error"
	}
	return err.Error()
}

func TestBadAssignmentsStartNothing(t *testing.T) {
	r := newRig(t)
	r.start()
	for i, c := range []struct {
		want  string
		spoil func(*pb.AssignedTopology)
	}{
		{"cannot name a folder", func(t *pb.AssignedTopology) { t.Workers[0].Id.TopologyId = "../../../out" }},
		{"not a plain file name", func(t *pb.AssignedTopology) { t.Program.Files = map[string]string{"../out": r.put("x")} }},
		{"not a digest", func(t *pb.AssignedTopology) { t.Program.Digest = "../assignment" }},
		{"built for plan9/386", func(t *pb.AssignedTopology) { t.Program.Platform = "plan9/386" }},
		{"speaks protocol 99", func(t *pb.AssignedTopology) { t.Program.Protocol = 99 }},
		{"is not here", func(t *pb.AssignedTopology) { t.Program.Digest = strings.Repeat("0", 64) }},
		{"exec format error", func(t *pb.AssignedTopology) { t.Program.Digest = r.put("no program") }},
	} {
		bad := r.topology("wc", 0, "")
		bad.Workers[0].Id.Generation += uint64(i)
		c.spoil(bad)
		r.assign(bad)
		exit := r.await(0, c.want, func(s *pb.SlotReport) bool {
			return s.GetId().GetGeneration() == uint64(i+1) && s.GetLastExit() != nil
		}).GetLastExit()
		wantText(t, exit.GetReason(), c.want)
	}
	check(filepath.WalkDir(filepath.Dir(r.cluster.LocalDir), func(path string, entry os.DirEntry, _ error) error {
		if entry.Name() == "out" {
			t.Errorf("%s was made", path)
		}
		return nil
	}))
}

func TestDamagedBlobIsFetchedAgain(t *testing.T) {
	r := newRig(t)
	digest := r.put("sound")
	overwrite(must(blob.Open(r.home.blobs())).Path(digest), make([]byte, 5))
	r.start()
	wc := r.topology("wc", 0, "")
	wc.Program.Files = map[string]string{"data": digest}
	r.assign(wc)
	if got := string(must(os.ReadFile(r.file(r.running(0), "work/data")))); got != "sound" {
		t.Errorf("the worker got %q", got)
	}
}

func TestOlderAssignmentIsIgnored(t *testing.T) {
	r := newRig(t)
	r.start()
	wc := r.topology("wc", 0, "")
	r.assign(wc)
	before := r.running(0)
	r.assignment.set(&pb.NodeAssignment{Version: r.version - 1})
	for range 2 {
		_, changed := r.report.get()
		<-changed
	}
	r.assign(wc)
	if after := r.running(0); after.GetPid() != before.GetPid() {
		t.Error("the worker was stopped")
	}
}

func TestRevokedNodeStopsItsWorkers(t *testing.T) {
	r := newRig(t)
	r.start()
	r.assign(r.topology("wc", 0, ""))
	r.running(0)
	r.revoked.Store(true)
	r.bounceNimbus()
	r.eventually("the worker has ended", func() bool { return r.pids() == nil })
}

func TestCertificatesRenew(t *testing.T) {
	r := newRig(t)
	r.server.Stop()
	r.lifetime = 6 * time.Second
	r.startNimbus()
	r.start()
	r.assign(r.topology("wc", 0, ""))
	worker := must(pki.Open(r.file(r.running(0), credentialsName)))
	node := must(pki.Open(r.home.credentials()))
	workerEnd, nodeEnd := worker.Expires(), node.Expires()
	r.eventually("both are renewed", func() bool { return worker.Expires().After(workerEnd) && node.Expires().After(nodeEnd) })
}

func TestJoining(t *testing.T) {
	r := newRig(t)
	expired := pki.NewToken(r.authority.Pin())
	for token, want := range map[string]string{
		"":               "has not joined",
		r.token[:30]:     "cut short",
		expired.String(): "has expired",
		pki.NewToken(must(pki.NewAuthority()).Pin()).String(): "another cluster",
	} {
		r.cluster.Supervisor.JoinToken = token
		_, err := Start(t.Context(), r.cluster, r.log())
		wantText(t, errorText(err), want, "stormctl token create")
	}

	// Nimbus comes up late; and once the node has joined, its token no longer matters.
	r.server.Stop()
	late := make(chan struct{})
	time.AfterFunc(200*time.Millisecond, func() { r.startNimbus(); close(late) })
	for _, token := range []string{r.token, expired.String(), ""} {
		r.cluster.Supervisor.JoinToken = token
		s := r.start()
		check(s.WaitAttending(t.Context()))
		check(s.Close())
	}
	<-late
	r.cluster.Supervisor.ID = "renamed"
	_, err := Start(t.Context(), r.cluster, r.log())
	wantText(t, errorText(err), `supervisor "n1"`, "supervisor.id")
}

func TestEscapedChildOfAnEarlierProcessIsNotAdopted(t *testing.T) {
	r := newRig(t)
	_, kill := r.startDaemon(false)
	r.assign(r.topology("wc", 0, "parent"))
	first := r.running(0)
	signalPid(first.GetPid(), syscall.SIGKILL)
	second := r.running(0, first)
	kill()
	r.bounceNimbus()
	r.start()
	if got := r.running(0).GetPid(); got != second.GetPid() {
		t.Errorf("adopted %d, not the worker %d", got, second.GetPid())
	}
}
