package pybars

// CellNumber returns the N of "In[N]" for the file name that IPython has given to a
// cell's code, or 0.
func CellNumber(python Python, m Memory, file string) int {
	h := newHeap(python)
	if h.layout == (layout{}) {
		return 0
	}
	h.Memory = m
	m.Reset()
	module := h.globalsOf(h.dict(h.sysModules()), "IPython.core.interactiveshell")[0]
	class := h.pick(h.dict(module), "InteractiveShell")[0]
	shell := h.pick(h.dict(h.field(class, typeDict)), "_instance")[0]
	numbers := h.attribute(h.attribute(shell, "compile"), "_filename_map")
	if n := h.values(h.pick(h.dict(numbers), file)[0])[0].number; m.Require(true) {
		return int(count(n))
	}
	return 0
}
