package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stormcell-io/stormcell/client"
	"github.com/stormcell-io/stormcell/test/chaos/journal"
)

// write adds to a journal as a new process would.
func write(t *testing.T, dir, name string, numbers ...uint64) journal.Writer {
	t.Helper()
	w, err := journal.NewWriter(dir, name)
	if err == nil {
		err = w.Append(numbers...)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { w.Close() })
	return w
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestAuditFindsAnIDThatWasAckedTooSoon(t *testing.T) {
	dir := t.TempDir()
	n := newNumbered(dir, false)
	write(t, dir, journal.Recorded, 2, 1, 0, 0, 3, 5, 5)
	frozen := write(t, dir, journal.Acked, 1)
	wantError(t, n.audit(), "")

	write(t, dir, journal.Acked, 2)
	wantError(t, frozen.Append(1), "") // an old copy of the source does not take the mark back
	wantError(t, n.audit(), "1 ids were acked")
}

func TestVerdict(t *testing.T) {
	var all []uint64
	for part := range uint64(runOut * journal.Parts) {
		all = append(all, part)
	}
	for want, recorded := range map[string][]uint64{
		"none lost, 2 parts repeated": append(slices.Clone(all), 0, 7),
		"the first are [1999]":        all[:len(all)-1],
		"belong to none":              append(slices.Clone(all), 1<<40),
	} {
		dir := t.TempDir()
		n := newNumbered(dir, false)
		wantError(t, n.end(t.Context()), "")
		_, err := write(t, dir, journal.Recorded, recorded...).Write([]byte{1, 2, 3}) // a write that a kill cut short
		wantError(t, err, "")
		if got := fmt.Sprint(n.verdict()); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// placed makes a topology from workers given as NODE:PID.
func placed(generation uint64, workers string) *client.Topology {
	t := &client.Topology{Summary: client.Summary{Status: client.Active, Generation: generation}}
	for i, w := range strings.Fields(workers) {
		t.Workers = append(t.Workers, client.Worker{Index: i, Node: w[:1], PID: int(w[2] - '0'), State: client.WorkerRunning})
		t.RequestedWorkers++
	}
	return t
}

func TestToll(t *testing.T) {
	before := placed(1, "a:1 a:2 b:3")
	for _, c := range []struct {
		toll  toll
		after *client.Topology
		want  string
	}{
		{noWorker, before, ""},
		{noWorker, placed(1, "a:1 a:2 b:4"), "worker 2"},
		{theWorker, placed(1, "a:4 a:2 b:3"), ""},
		{theWorker, placed(1, "c:4 a:2 b:3"), "worker 0"},
		{theWorker, before, "worker 0"},
		{theNode, placed(1, "c:4 c:5 b:3"), ""},
		{theNode, placed(1, "c:4 a:2 b:3"), "worker 1"},
		{theNode, placed(1, "c:4 c:5 b:6"), "worker 2"},
		{theNode, placed(2, "c:4 c:5 b:3"), "generation"},
		{allWorkers, placed(2, "a:4 b:5"), ""},
		{allWorkers, before, "generation"},
	} {
		wantError(t, c.toll.check(before, c.after, before.Workers[0]), c.want)
	}
}

func TestProcessChecks(t *testing.T) {
	first, second := worker{node: "a", port: 1, pid: 1}, worker{node: "a", port: 2, index: 1, pid: 2}
	replaced := worker{node: "b", port: 1, pid: 3}
	wantError(t, noDoubles([]worker{first, second, replaced}), "")
	wantError(t, noDoubles([]worker{first, {node: "a", port: 2}}), "runs both")
	wantError(t, noDoubles([]worker{first, {node: "a", port: 1, index: 1}}), "runs both")

	orphans, err := running(placed(1, "a:1 a:2"), []worker{first, second, replaced})
	wantError(t, err, "")
	wantError(t, noneLeft(orphans), "[worker 0 (pid 3")
	_, err = running(placed(1, "a:1 a:2"), []worker{first})
	wantError(t, err, "alive: false")
}

func TestScheduleFollowsItsSeedAndStartsWithEveryKind(t *testing.T) {
	names := func(seed uint64) (names []string) {
		for _, f := range schedule(commonFaults, 200, rand.New(rand.NewPCG(seed, 0))) {
			names = append(names, f.name)
		}
		return names
	}
	if !slices.Equal(names(1), names(1)) || slices.Equal(names(1), names(2)) {
		t.Error("the seed does not decide the schedule")
	}
	if first := slices.Compact(slices.Sorted(slices.Values(names(1)[:len(commonFaults)]))); len(first) != len(commonFaults) {
		t.Errorf("it starts with only %v", first)
	}
}
