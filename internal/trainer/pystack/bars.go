package pystack

import "github.com/gpuboard/gpuboard/internal/trainer/pybars"

// progressBars returns nil if the bars could not be read.
func (p *process) progressBars(m *memory) *pybars.Reading {
	if p.bars == nil {
		p.bars = pybars.NewReader(p.python.forObjects())
	}
	if reading, ok := p.bars.Read(p.PID, barMemory{m, p}); ok {
		return &reading
	}
	return nil
}

// cellNumber is asked in the middle of a stack, so it has a memory of its own.
func (p *process) cellNumber(file string) int {
	return pybars.CellNumber(p.python.forObjects(), barMemory{new(memory), p}, file)
}

func (in *interpreter) forObjects() pybars.Python {
	return pybars.Python{Minor: in.minor, FreeThreaded: in.freeThreaded, Runtime: in.runtime, TextData: in.TextData}
}

// A barMemory is a [pybars.Memory].
type barMemory struct {
	m *memory
	p *process
}

func (b barMemory) Gather(size int, addresses ...uint64) []byte {
	return b.m.gather(size, addresses...)
}
func (b barMemory) Text(address uint64) string { return b.p.python.text(b.m, address) }
func (b barMemory) Require(ok bool) bool       { return b.m.require(ok) }
func (b barMemory) Reset()                     { b.m.reset(b.p.space) }
