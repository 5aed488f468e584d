package window

// A draft gathers tuples for the latest pane of a key, which is quicker than changing state for each. It is
// merged into the pane before a checkpoint or a window can see that.
type draft[A any] struct {
	value A
	pane  int64
	// ready says that the pane exists, and filled that value has tuples in it.
	ready, filled bool
}

func (t *track[K, C]) commitDraft() {
	if d := t.draft; d.filled {
		t.draft = draft[C]{pane: d.pane, ready: true}
		t.engine.merge(&t.engine.cells.Ref(slot[K]{t.key, d.pane}).Value, d.value)
	}
}

func (e *engine[K, C]) commitDrafts() {
	for _, t := range e.drafted {
		t.commitDraft()
	}
	clear(e.drafted)
	e.drafted = e.drafted[:0]
}
