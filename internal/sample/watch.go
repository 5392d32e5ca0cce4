package sample

import (
	"cmp"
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

// errHung is the error of a reading that has not come back.
var errHung = errors.New("the GPU driver does not answer; host metrics go on")

// unsupportedPrefix opens a built-in source's note of sensors that it lacks.
const unsupportedPrefix = "no "

// A Job tells the job's processes from others.
type Job interface {
	InJob(pid int) bool
	// InContainer reports whether the driver's PIDs may be those of another namespace.
	InContainer() bool
}

// A watch makes a source's raw readings into snapshots: it keeps each GPU's
// identity, selects the job's, and notices what goes wrong and recovers. It is not
// safe for concurrent use.
type watch struct {
	selection  source.Selection
	job        Job
	known      knownGPUs
	gpus       map[gpu.ID]*device
	checker    gpu.Checker
	troubles   troubles
	source     string
	announced  bool
	jobSeen    bool
	guess      guess
	missingGPU error // the first about a GPU that was asked for and is not there
}

// newWatch returns a watch over the selected GPUs.
func newWatch(selection source.Selection, job Job) *watch {
	return &watch{selection: selection, job: job, gpus: map[gpu.ID]*device{}, troubles: troubles{byKey: map[key]*trouble{}}}
}

// observe takes what a source returned. It leaves the selected GPUs in s.Devices, the
// lost ones among them.
func (w *watch) observe(s *metric.Snapshot, err error) {
	all, clash := w.known.match(s.Devices)
	if clash {
		w.warn("the source gives several devices the same Index and no UUID, so only the first is recorded")
	}
	var selectErr error
	s.Devices, selectErr = w.selection.Watched(all)
	w.raiseXids(s.Devices) // they often come with a failure of everything else
	switch {
	case errors.Is(err, errHung):
		w.raiseHang(s)
		return
	case len(all) == 0:
		w.noGPU(cmp.Or(err, gpu.Unusable(all)))
		return
	case errors.Is(err, gpu.ErrLost):
		err = nil // each GPU carries its own
	case err != nil && !gpu.AnyAlive(all):
		w.noGPU(err)
		return
	}
	if _, missing := errors.AsType[*source.MissingError](selectErr); missing {
		w.missingGPU = cmp.Or(w.missingGPU, selectErr)
	}
	if len(s.Devices) == 0 {
		w.noGPU(selectErr)
		return
	}
	w.troubles.gpusRead = true
	w.followSource(s.Source)
	w.announce(s, all)
	for _, e := range []error{err, selectErr} {
		if e != nil {
			w.warn(e.Error())
		}
	}
	w.passOnMessages(s)
	for id, d := range gpu.All(s.Devices) {
		w.check(id, d, s)
	}
	w.attribute(s)
}

// raiseHang drops the values of a late reading. Some are as old as the hang, and nothing says which.
func (w *watch) raiseHang(s *metric.Snapshot) {
	for i, d := range s.Devices {
		s.Devices[i] = gpu.Blank(&d, errHung)
		s.Devices[i].Xids = d.Xids
	}
	w.troubles.raise(key{metric.EventHang, noGPU, ""}, errHung.Error(), "the GPU driver answers again")
}

// passOnMessages turns the source's warnings and notes into events.
func (w *watch) passOnMessages(s *metric.Snapshot) {
	for _, warning := range s.Warnings {
		w.warn(warning)
	}
	for _, note := range s.Notes {
		if gpu.IsBuiltIn(s.Source) && strings.HasPrefix(note, unsupportedPrefix) {
			w.troubles.quietNote(noGPU, note)
		} else {
			w.troubles.note(noGPU, note)
		}
	}
}

func (w *watch) noGPU(err error) {
	kind := metric.EventNoGPU
	if errors.Is(err, frame.ErrRecorderGaveUp) {
		kind = frame.EventRecorderGaveUp
	}
	w.troubles.raise(key{kind, noGPU, ""}, err.Error(), "the GPUs can be read now")
}

func (w *watch) warn(text string) {
	w.troubles.raise(key{metric.EventWarning, noGPU, text}, text, "this is over: "+text)
}

// followSource forgets which metrics to expect when the source changes, since another has others.
func (w *watch) followSource(name string) {
	if name == "" || name == w.source {
		return
	}
	w.source = name
	for _, g := range w.gpus {
		g.expectations = expectations{}
	}
}

// announce says once what is being recorded.
func (w *watch) announce(s *metric.Snapshot, all []metric.Device) {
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
		text += ", since CUDA numbers mixed models in an order of its own; the report covers the job's"
	}
	w.troubles.note(noGPU, text)
}

// sinkFails says that a sink, known by its number, fails at this sample.
func (w *watch) sinkFails(number int, name string, err error) {
	w.troubles.raise(key{metric.EventSink, noGPU, strconv.Itoa(number)}, err.Error(), fmt.Sprintf("%s works again", name))
}

// endSample ends a sample, and returns what started and ended with it.
func (w *watch) endSample(detail, last bool) []metric.Event {
	if detail {
		w.troubles.settle(last)
	}
	return w.troubles.take()
}
