package window

// itemHeap has its earliest item first. It does without container/heap, which would allocate for each item.
type itemHeap []item

func (h *itemHeap) push(it item) {
	items := append(*h, it)
	for i := len(items) - 1; i > 0; {
		parent := (i - 1) / 2
		if byTime(items[parent], it) <= 0 {
			break
		}
		items[i], items[parent], i = items[parent], it, parent
	}
	*h = items
}

func (h *itemHeap) pop() item {
	items, last := *h, len(*h)-1
	first := items[0]
	items[0], items = items[last], items[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && byTime(items[child+1], items[child]) < 0 {
			child++
		}
		if byTime(items[i], items[child]) <= 0 {
			break
		}
		items[i], items[child] = items[child], items[i]
	}
	*h = items
	return first
}
