package sample

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/source"
	"github.com/gpuboard/gpuboard/metric"
)

// ErrHung is the error of a reading that has not come back.
var ErrHung = errors.New("the GPU driver does not answer; host metrics go on")

// lackPrefix opens a built-in source's note of sensors that it lacks.
const lackPrefix = "no "

// A Job tells the job's processes from others.
type Job interface {
	InJob(pid int) bool
	Contained() bool
}

// A Watch makes a source's raw readings into snapshots: it keeps each GPU's
// identity, selects the job's, and notices what goes wrong and recovers. It is not
// safe for concurrent use.
type Watch struct {
	// Missing is the first error about a GPU that was asked for and is not there.
	Missing error

	selection source.Selection
	job       Job // nil for none
	known     knownGPUs
	gpus      map[gpu.ID]*device
	checker   gpu.Checker
	troubles  troubles
	source    string
	announced bool
	jobSeen   bool
}

// newWatch returns a Watch over the selected GPUs. The job may be nil.
func newWatch(selection source.Selection, job Job) *Watch {
	return &Watch{selection: selection, job: job, gpus: map[gpu.ID]*device{}, troubles: troubles{byKey: map[key]*trouble{}}}
}

// Reading takes what a source returned. It leaves the selected GPUs in
// s.Devices, the lost ones among them.
func (w *Watch) Reading(s *metric.Snapshot, err error) {
	w.noteImpossible(noGPU, gpu.CheckHost(&s.Host))
	all, clash := w.known.match(s.Devices)
	if clash {
		w.warn("the source gives several devices the same Index and no UUID, so only the first is recorded")
	}
	var selectErr error
	s.Devices, selectErr = w.selection.Watched(all)
	w.raiseXids(s.Devices) // they often come with a failure of everything else
	switch {
	case errors.Is(err, ErrHung):
		// Some values of a late reading are as old as the hang, and nothing says which.
		for i, d := range s.Devices {
			s.Devices[i] = gpu.Blank(&d, err)
			s.Devices[i].Xids = d.Xids
		}
		w.troubles.raise(key{metric.EventHang, noGPU, ""}, err.Error(), "the GPU driver answers again")
		return
	case errors.Is(err, gpu.ErrLost) && len(all) > 0:
		err = nil // each GPU carries its own
	case err != nil && !gpu.AnyAlive(all):
		w.noGPU(err)
		return
	case len(all) == 0:
		w.noGPU(gpu.Unusable(all))
		return
	}
	if _, missing := errors.AsType[*source.MissingError](selectErr); missing && w.Missing == nil {
		w.Missing = selectErr
	}
	if len(s.Devices) == 0 {
		w.noGPU(selectErr)
		return
	}
	w.troubles.gpusRead = true
	w.announce(s, all)
	for _, e := range []error{err, selectErr} {
		if e != nil {
			w.warn(e.Error())
		}
	}
	for _, warning := range s.Warnings {
		w.warn(warning)
	}
	for _, note := range s.Notes {
		if gpu.IsBuiltIn(s.Source) && strings.HasPrefix(note, lackPrefix) {
			w.troubles.aside(noGPU, note)
		} else {
			w.troubles.note(noGPU, note)
		}
	}
	for id, d := range gpu.All(s.Devices) {
		w.check(id, d, s)
	}
	w.attribute(s)
}

func (w *Watch) noGPU(err error) {
	kind := metric.EventNoGPU
	if errors.Is(err, frame.ErrRecorderGaveUp) {
		kind = frame.EventRecorderGaveUp
	}
	w.troubles.raise(key{kind, noGPU, ""}, err.Error(), "the GPUs can be read now")
}

func (w *Watch) warn(text string) {
	w.troubles.raise(key{metric.EventWarning, noGPU, text}, text, "this is over: "+text)
}

// announce says what is being read, and starts afresh when the source changes:
// another source has other metrics.
func (w *Watch) announce(s *metric.Snapshot, all []metric.Device) {
	if s.Source != "" && s.Source != w.source {
		w.source = s.Source
		for _, g := range w.gpus {
			g.expectations = expectations{}
		}
	}
	if w.announced {
		return
	}
	w.announced = true
	var indices []int
	for _, d := range s.Devices {
		indices = append(indices, d.Index)
	}
	text := "recording " + gpu.Phrase(indices)
	if len(all) > len(indices) {
		text += " of this machine's " + plain.Count(len(all), "GPU")
	}
	if s.Source != "" {
		text += " through " + gpu.SourceName(s.Source)
	}
	if w.selection.Ambiguous(all) {
		text += ", since CUDA numbers mixed models in an order of its own; the job's processes show which are its GPUs"
	}
	w.troubles.note(noGPU, text)
}

// SinkFails says that a sink, known by its number, fails at this sample.
func (w *Watch) SinkFails(number int, name string, err error) {
	w.troubles.raise(key{metric.EventSink, noGPU, strconv.Itoa(number)}, err.Error(), fmt.Sprintf("%s works again", name))
}

// Events ends a sample, and returns what started and ended with it.
func (w *Watch) Events(detail, last bool) []metric.Event {
	if detail {
		w.troubles.settle(last)
	}
	return w.troubles.take()
}
