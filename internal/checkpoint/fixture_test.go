package checkpoint

import (
	"errors"
	"flag"
	"os"
	"reflect"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stormcell-io/stormcell/internal/state"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

var update = flag.Bool("update", false, "rewrite the checkpoint in testdata")

const (
	fixture         = "testdata/checkpoint"
	fixtureDeadline = 1_700_000_000_000_000_000
	lastGroup       = 9
)

var fixtureTime = time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC)

type tally struct {
	Count int64
	Lines []string
}

// writeFixture commits a full epoch, saves it as a snapshot, and commits changes on top.
func writeFixture(t *testing.T) {
	must(t, os.RemoveAll(fixture))
	ctx, d := t.Context(), openDir(t, fixture)
	log := Open(d)
	table, err := state.NewTable[string, tally]()
	must(t, err)
	m := fence(t, log, 0)
	counts := &pb.Part{Component: "count", State: spec[tally](t, "words", true), LastGroup: lastGroup, Tasks: 1}
	commit := func(position string) {
		m.Epoch++
		capture, err := table.Capture(m.GetEpoch() == 1)
		must(t, err)
		if capture.Full() != (m.GetEpoch() == 1) {
			t.Fatal("the second epoch must be incremental: add words that do not change")
		}
		for data := range capture.Chunks() {
			ref, err := log.Put(ctx, m.GetIncarnation(), m.GetEpoch(), data)
			must(t, err)
			counts.Chunks = append(counts.Chunks, ref)
		}
		m.Committed = timestamppb.New(fixtureTime)
		m.Parts = []*pb.Part{counts, {Component: "lines", Tasks: 1, Inline: []byte(position)}}
		must(t, log.Commit(ctx, m))
	}

	for i, word := range []string{"the", "cow", "jumped", "over", "moon", "née", "", "dog", "dish", "spoon"} {
		table.Insert(word, uint32(i)).Value.Count = int64(i + 1)
	}
	commit("offset 10")
	must(t, log.Save(ctx, "first"))

	table.Delete(table.Find("cow"))
	the := table.Find("the")
	the.Value = tally{11, []string{"a", "b"}}
	table.SetDeadline(the, fixtureDeadline)
	commit("offset 20")
	must(t, errors.Join(log.Collect(ctx), os.Remove(d.folder+"/lock")))
}

func TestFixtureOpens(t *testing.T) {
	if *update {
		writeFixture(t)
	}
	path := t.TempDir()
	must(t, os.CopyFS(path, os.DirFS(fixture)))
	ctx, log := t.Context(), Open(openDir(t, path))
	program := &pb.Graph{Components: []*pb.Component{
		{Name: "count", Tasks: 3, States: []*pb.StateSpec{spec[tally](t, "words", true)}},
		{Name: "lines", Tasks: 1, Spout: true, Prepares: true},
	}}
	open := func(position string, want map[string]tally) *state.Table[string, tally] {
		t.Helper()
		m := fence(t, log, 0)
		must(t, errors.Join(Check(m, program, nil), log.Collect(ctx)))
		if m.GetEpoch() != 2 || !m.GetCommitted().AsTime().Equal(fixtureTime) || string(m.GetParts()[1].GetInline()) != position {
			t.Fatalf("the manifest is %v", m)
		}
		table, err := state.NewTable[string, tally]()
		must(t, err)
		for _, ref := range m.GetParts()[0].GetChunks() {
			data, err := log.Get(ctx, ref)
			must(t, err)
			must(t, table.Load(data, 0, lastGroup))
		}
		got := map[string]tally{}
		for entry := range table.All() {
			got[entry.Key] = entry.Value
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("the state is %v; want %v", got, want)
		}
		return table
	}

	want := map[string]tally{
		"the": {11, []string{"a", "b"}}, "jumped": {Count: 3}, "over": {Count: 4}, "moon": {Count: 5}, "née": {Count: 6},
		"": {Count: 7}, "dog": {Count: 8}, "dish": {Count: 9}, "spoon": {Count: 10},
	}
	table := open("offset 20", want)
	if e := table.Earliest(); e == nil || e.Key != "the" || e.Deadline() != fixtureDeadline || table.Find("moon").Group() != 4 {
		t.Errorf("the earliest deadline is that of %+v, and moon is %+v", e, table.Find("moon"))
	}

	must(t, log.Restore(ctx, "first"))
	want["the"], want["cow"] = tally{Count: 1}, tally{Count: 2}
	open("offset 10", want)
}
