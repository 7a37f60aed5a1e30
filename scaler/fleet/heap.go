package fleet

import "container/heap"

// An entryHeap orders entries by a rank, lowest first. It keeps a copy of the
// rank, so that comparing follows no pointer.
type entryHeap struct {
	items []ranked
	// position gives the field where an entry keeps its index plus one, or 0.
	position func(*entry) *int32
}

type ranked struct {
	rank  int64
	entry *entry
}

// set adds e, or moves it, and reports whether it is now first.
func (h *entryHeap) set(e *entry, rank int64) bool {
	position := h.position(e)
	if *position == 0 {
		h.Push(e)
	}
	i := int(*position) - 1
	h.items[i].rank = rank
	heap.Fix(h, i)
	return *position == 1
}

func (h *entryHeap) remove(e *entry) {
	if position := *h.position(e); position != 0 {
		heap.Remove(h, int(position)-1)
	}
}

func (h *entryHeap) Len() int           { return len(h.items) }
func (h *entryHeap) Less(i, j int) bool { return h.items[i].rank < h.items[j].rank }

func (h *entryHeap) Swap(i, j int) {
	h.items[i], h.items[j] = h.items[j], h.items[i]
	*h.position(h.items[i].entry), *h.position(h.items[j].entry) = int32(i+1), int32(j+1)
}

func (h *entryHeap) Push(x any) {
	e := x.(*entry)
	h.items = append(h.items, ranked{entry: e})
	*h.position(e) = int32(len(h.items))
}

func (h *entryHeap) Pop() any {
	last := len(h.items) - 1
	e := h.items[last].entry
	h.items[last] = ranked{}
	h.items, *h.position(e) = h.items[:last], 0
	return e
}
