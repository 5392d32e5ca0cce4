package pybars

import "slices"

// maxGather is how many addresses one system call takes.
const maxGather = 1024

// modules are the objects that lead to the bars. Each is 0 until its module has been imported.
type modules struct {
	imported uint64 // the size of sys.modules at the last search
	tqdmBars uint64 // the set inside tqdm._instances
	rich     uint64 // the globals of the module rich
	threads  uint64 // threading._active
}

// findModules searches sys.modules, if that has changed and may still hold news.
func (r *Reader) findModules() {
	if r.found.tqdmBars != 0 && r.found.rich != 0 && r.found.threads != 0 {
		return
	}
	all := r.sysModules()
	found := modules{imported: r.field(all, objectSize)}
	if found.imported == r.found.imported {
		return
	}
	globals := r.globalsOf(r.dict(all), "tqdm.std", "rich", "threading")
	global := func(globals uint64, name string) uint64 {
		value := r.pick(r.dict(globals), name)[0]
		if globals != 0 && value == 0 { // it is being imported, so look again
			found.imported = 0
		}
		return value
	}
	tqdmClass := r.dict(r.field(global(globals[0], "tqdm"), typeDict))
	found.tqdmBars = r.attribute(r.pick(tqdmClass, "_instances")[0], "data")
	found.rich, found.threads = globals[1], global(globals[2], "_active")
	if r.Require(true) {
		r.found = found
	}
}

func (h *heap) sysModules() uint64 {
	l := h.layout
	if h.Minor >= 13 {
		l.interpreter, l.modules = h.word(h.Runtime+l.interpreter), h.word(h.Runtime+l.modules)
	}
	interpreter := h.word(h.Runtime + l.interpreter)
	if interpreter == 0 {
		return 0
	}
	return h.word(interpreter + l.modules)
}

// globalsOf returns the globals of each named module, or 0. A trainer has
// thousands of modules, so only the names of the right length are read.
func (h *heap) globalsOf(modules []entry, names ...string) []uint64 {
	globals := make([]uint64, len(names))
	for batch := range slices.Chunk(modules, maxGather) {
		lengthFields := make([]uint64, len(batch))
		for i, e := range batch {
			lengthFields[i] = e.key + h.header + objectSize
		}
		lengths := h.Gather(8, lengthFields...)
		for i, e := range batch {
			length := le.Uint64(lengths[8*i:])
			if !slices.ContainsFunc(names, func(name string) bool { return uint64(len(name)) == length }) {
				continue
			}
			at := slices.Index(names, string(h.Gather(int(length), e.key+h.TextData)))
			if at >= 0 && h.classOf(e.value).name == "module" { // None stands for one that must not be imported
				globals[at] = h.field(e.value, moduleDict)
			}
		}
	}
	return globals
}
