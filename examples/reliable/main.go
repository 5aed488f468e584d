// Reliable shows a spout that replays what fails, and a bolt that gives it cause to.
//
//	go run ./examples/reliable [-c count=SENTENCES]
//
// When every sentence has been acked it prints how many acks, fails and timeouts that took.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/stormcell-io/stormcell/storm"
)

const timeout = 500 * time.Millisecond

func main() {
	storm.Main(func(t *storm.Topology) error { return reliable(t, os.Stdout) })
}

func reliable(t *storm.Topology, report io.Writer) error {
	t.Config.Set("topology.message.timeout.secs", timeout)
	open := func(task *storm.Task) (*numbered, error) {
		return &numbered{text: task.Config.String("text"), count: uint64(max(task.Config.Int("count", 500), 0)), report: report}, nil
	}
	sentences := storm.AddSpout(t, "sentences", open, storm.MaxPending(10), storm.Set("text", "the cow jumped over the moon"))
	words := storm.AddBolt(sentences.Shuffle(), "split", newSplitter, storm.Parallelism(2))
	storm.AddSink(words.Fields("Letter"), "letters", newLetters, storm.Parallelism(2))
	return nil
}

// numbered emits sentences under the ids 1 to count.
type numbered struct {
	text        string
	count, last uint64
	replays     []uint64

	acks, fails, timeouts uint64
	report                io.Writer
}

func (s *numbered) Next(out *storm.SpoutOut[string]) error {
	var id uint64
	switch {
	case len(s.replays) > 0:
		id, s.replays = s.replays[0], s.replays[1:]
	case s.last < s.count:
		s.last++
		id = s.last
	default:
		// Next is called again if something fails after this.
		return storm.ErrEndOfInput
	}
	out.EmitID(id, fmt.Sprintf("%d %s", id, s.text))
	return nil
}

func (s *numbered) Ack(uint64) {
	if s.acks++; s.acks == s.count {
		fmt.Fprintf(s.report, "%d acks, %d fails, %d timeouts\n", s.acks, s.fails, s.timeouts)
	}
}

func (s *numbered) Fail(id uint64, cause error) {
	if errors.Is(cause, storm.ErrTimeout) {
		s.timeouts++
	} else {
		s.fails++
	}
	s.replays = append(s.replays, id)
}

// Word is a word and its first letter.
type Word struct{ Text, Letter string }

// splitter fails one sentence in 50, and holds another for too long.
type splitter struct {
	task *storm.Task
	seen int
}

func newSplitter(t *storm.Task) (*splitter, error) { return &splitter{task: t}, nil }

func (s *splitter) Process(sentence string, out *storm.Out[Word]) error {
	switch s.seen++; s.seen % 50 {
	case 0:
		return errors.New("failing one sentence in 50, on purpose")
	case 25:
		time.AfterFunc(2*timeout, s.task.Hold().Ack)
	}
	for text := range strings.FieldsSeq(sentence) {
		_, size := utf8.DecodeRuneInString(text)
		out.Emit(Word{Text: text, Letter: text[:size]})
	}
	return nil
}

// letters counts words by their first letter.
type letters struct {
	task   *storm.Task
	counts map[string]int
}

func newLetters(t *storm.Task) (*letters, error) { return &letters{t, map[string]int{}}, nil }

func (l *letters) Process(w Word) error {
	l.counts[w.Letter]++
	return nil
}

func (l *letters) Finish() error {
	l.task.Log.Info("words by first letter, replays included", "counts", l.counts)
	return nil
}
