package logdir

import "github.com/gpuboard/gpuboard/internal/frame"

// maxBacklog is about how many bytes of frames wait in memory where no file takes
// them: over half an hour of 8 GPUs at the default settings.
const maxBacklog = 4 << 20

// A backlog holds the frames that no file has taken yet.
type backlog struct {
	frames        []*frame.Frame
	size, dropped int
}

func (b *backlog) push(f *frame.Frame) { b.frames, b.size = append(b.frames, f), b.size+sizeOf(f) }

func (b *backlog) pop() *frame.Frame {
	f := b.frames[0]
	b.frames[0] = nil
	b.frames, b.size = b.frames[1:], b.size-sizeOf(f)
	return f
}

// trim bounds the memory, once the latest frame has to wait. The oldest frames go
// first, and leave their facts and events to the next.
func (b *backlog) trim() {
	if n := len(b.frames); n > 0 {
		waiting := *b.frames[n-1]
		waiting.Reading = nil // which is most of its memory
		b.frames[n-1] = &waiting
	}
	for b.size > maxBacklog && len(b.frames) > 1 {
		oldest := b.pop()
		b.frames[0] = b.frames[0].After(oldest)
		b.dropped++
	}
}

func sizeOf(f *frame.Frame) int {
	const perFrame, perGPU, perPoint, perSighting = 300, 48, 24, 120
	size := perFrame + perPoint*(len(f.Node)+len(f.Host)) + perSighting*len(f.Signs.Sightings) + len(f.Picture)
	for _, g := range f.GPUs {
		size += perGPU + perPoint*len(g.Points)
	}
	return size
}
