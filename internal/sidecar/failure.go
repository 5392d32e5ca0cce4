package sidecar

import (
	"cmp"
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/gpuboard/gpuboard/internal/failure"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/trainer/output"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack/sampler"
)

const (
	// explainedBy is when the reading of a failed job's output is given up, from the job's end.
	explainedBy = followedBy + 400*time.Millisecond
	// A tee or Slurm may still be writing the job's last lines. An output has settled
	// once it has not grown for settlePeriod, which is tried settleTries times.
	settlePeriod, settleTries = 40 * time.Millisecond, 5
)

// A failureWatch gathers evidence while the job runs, and says why it died.
type failureWatch struct {
	witness  failure.Witness
	cwd      string
	census   func() map[int]failure.Holding
	counting atomic.Bool
}

func (s *Sidecar) newFailureWatch(ctx context.Context, roots func() []host.Root, ranks func(context.Context) []sampler.Rank) *failureWatch {
	var tree host.Tree
	return &failureWatch{cwd: s.cwd, census: func() map[int]failure.Holding { return holdings(tree.Processes(roots()), ranks(ctx)) }}
}

// observe takes each frame. It never blocks, and /proc can.
func (w *failureWatch) observe(f *frame.Frame) {
	if w.witness.Add(f) && w.counting.CompareAndSwap(false, true) {
		go func() {
			defer w.counting.Store(false)
			w.witness.AddCensus(w.census())
		}()
	}
}

// holdings says whose each process is, and how much memory it has.
func holdings(processes []host.Process, ranks []sampler.Rank) map[int]failure.Holding {
	holders := map[int]failure.Holder{}
	for _, r := range ranks {
		holders[r.PID] = failure.Holder{Kind: frame.HeldByRank, Rank: r.Number}
		for _, pid := range r.Workers {
			holders[pid] = failure.Holder{Kind: frame.HeldByWorkers}
		}
	}
	byPID := map[int]failure.Holding{}
	for _, p := range processes {
		byPID[p.PID] = failure.Holding{Holder: cmp.Or(holders[p.PID], failure.Holder{Kind: frame.HeldByJob}), GiB: host.Resident(p.PID)}
	}
	return byPID
}

// explain returns why the job died, or nil. Output that cannot be read by the deadline is left out.
func (w *failureWatch) explain(end frame.Outcome, files []*output.File, deadline time.Time) *frame.Failure {
	if !failure.HasFailed(end) {
		return nil
	}
	var printed atomic.Pointer[failure.Result]
	until(deadline, func() { printed.Store(findRoot(files)) })
	f := w.witness.Explain(end, printed.Load())
	if f != nil && f.File != "" && !f.LastSeen { // a sampled path is short already
		f.File = plain.Path(f.File, w.cwd)
	}
	return f
}

func findRoot(files []*output.File) *failure.Result {
	finder := failure.Finder{HasFailed: true}
	awaitSettled(files)
	for _, file := range files {
		if file.Shared() { // no line there is known to be this job's
			continue
		}
		start, end := file.Start, sizeOf(file)
		if end < start { // it was emptied meanwhile
			start = 0
		}
		if text, err := failure.Tail(io.NewSectionReader(file, start, end-start)); err == nil {
			finder.Add(file.Path, text)
		}
	}
	return finder.Root()
}

func awaitSettled(files []*output.File) {
	before := int64(-1)
	for try := 0; try < settleTries && len(files) > 0; try++ {
		var total int64
		for _, file := range files {
			total += sizeOf(file)
		}
		if total == before {
			return
		}
		before = total
		time.Sleep(settlePeriod)
	}
}

// sizeOf is 0 where the disk does not tell.
func sizeOf(file *output.File) int64 {
	info, err := file.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}
