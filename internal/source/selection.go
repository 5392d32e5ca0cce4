package source

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/source/amd"
	"github.com/gpuboard/gpuboard/internal/source/nvidia"
	"github.com/gpuboard/gpuboard/metric"
)

// A runtime is the library through which programs reach one vendor's GPUs, as an
// environment has set it up. Each method takes all the GPUs of a reading.
type runtime interface {
	// Visible returns the GPUs that a program would see, and the settings that
	// decide so. Where there are no settings, it sees all.
	Visible(gpus []metric.Device) (ids []gpu.ID, settings string)
	// Ambiguous reports whether a program may see other GPUs than those, since
	// the settings use indices whose order only the runtime knows.
	Ambiguous(gpus []metric.Device) bool
	// Find returns the one GPU that a UUID, or the start of one, names.
	Find(gpus []metric.Device, uuid string) (gpu.ID, bool)
	// Restrict returns the entries of an environment in which a program sees just
	// the chosen GPUs. The first entry lists them.
	Restrict(gpus, chosen []metric.Device) []string
}

// An environment holds this process's settings for each runtime.
type environment struct{ cuda, rocm runtime }

func readEnvironment() environment {
	return environment{nvidia.NewCUDA(os.LookupEnv), amd.NewROCm(os.LookupEnv)}
}

// Settings returns a text that differs between processes whose environments
// select GPUs differently.
func Settings() string {
	e := readEnvironment()
	_, cuda := e.cuda.Visible(nil)
	_, rocm := e.rocm.Visible(nil)
	return cuda + " " + rocm
}

// runtimeOf goes by the GPUs and not by the name of their source, which a
// caller's wrapper may change.
func (e environment) runtimeOf(gpus []metric.Device) runtime {
	if len(gpus) > 0 && gpus[0].Board != "" {
		return e.rocm
	}
	return e.cuda
}

// A Selection picks the GPUs to watch. The zero value picks all.
type Selection struct {
	environment
	entries []string // that the user gave
	visible bool     // the environment decides
}

// Visible selects the GPUs that a program would see in this process's environment.
func Visible() Selection { return Selection{environment: readEnvironment(), visible: true} }

// Select parses "all", or a list of indices and UUIDs. An empty list means [Visible].
func Select(list string) (Selection, error) {
	if list == "" {
		return Visible(), nil
	}
	if strings.EqualFold(strings.TrimSpace(list), "all") {
		return Selection{}, nil
	}
	s := Selection{environment: readEnvironment()}
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		if _, err := strconv.ParseUint(entry, 10, 16); err != nil && !nvidia.IsUUID(entry) { // AMD's UUIDs begin as NVIDIA's do.
			return Selection{}, fmt.Errorf(`%q is no GPU: give "all", or indices and UUIDs as "gpuboard info" shows them`, entry)
		}
		s.entries = append(s.entries, entry)
	}
	return s, nil
}

// A MissingError says that a GPU named by the user does not exist.
type MissingError struct{ text string }

func (e *MissingError) Error() string { return e.text }

// Apply returns the selected GPUs, in their order. A GPU that is selected
// through MIG instances keeps only those. The error is a [*MissingError], or
// says that the environment hides every GPU.
//
// Where the selection is [Selection.Ambiguous], indices count as in nvidia-smi. That
// suits a caller that goes on to [Restrict] the job; one that observes needs [Selection.Watched].
func (s Selection) Apply(gpus []metric.Device) ([]metric.Device, error) {
	switch {
	case len(gpus) == 0:
	case s.entries != nil:
		ids, err := s.resolve(gpus)
		return keep(gpus, ids), err
	case s.visible:
		ids, settings := s.runtimeOf(gpus).Visible(gpus)
		if settings == "" {
			break
		}
		if len(ids) == 0 {
			return nil, fmt.Errorf("%w: %s hides all of them; unset it, or name some of: %s", gpu.ErrNoGPU, settings, inventory(gpus))
		}
		return keep(gpus, ids), nil
	}
	return gpus, nil
}

// Ambiguous reports whether the job may have other GPUs than Apply returns.
func (s Selection) Ambiguous(gpus []metric.Device) bool {
	return s.visible && s.runtimeOf(gpus).Ambiguous(gpus)
}

// Watched is Apply for a job that picks its GPUs itself. Where the selection is ambiguous
// it returns all GPUs, and the job's processes show which of them are its own.
func (s Selection) Watched(gpus []metric.Device) ([]metric.Device, error) {
	if s.Ambiguous(gpus) {
		return gpus, nil
	}
	return s.Apply(gpus)
}

// Usable is Watched, which also fails if none of those GPUs could be read.
func (s Selection) Usable(gpus []metric.Device) ([]metric.Device, error) {
	chosen, err := s.Watched(gpus)
	return chosen, cmp.Or(err, gpu.Unusable(chosen))
}

// resolve finds what it can of the user's entries, and reports the first that it cannot.
func (s Selection) resolve(gpus []metric.Device) (ids []gpu.ID, err error) {
	for _, entry := range s.entries {
		if id, ok := s.find(gpus, entry); ok {
			ids = append(ids, id)
		} else if err == nil {
			err = &MissingError{fmt.Sprintf("%q names no one GPU here; there are: %s", entry, inventory(gpus))}
		}
	}
	return ids, err
}

func (s Selection) find(gpus []metric.Device, entry string) (gpu.ID, bool) {
	index, err := strconv.Atoi(entry)
	if err != nil {
		return s.runtimeOf(gpus).Find(gpus, entry)
	}
	return gpu.ID{GPU: index, MIG: gpu.Whole}, slices.ContainsFunc(gpus, func(d metric.Device) bool { return d.Index == index })
}

func keep(gpus []metric.Device, ids []gpu.ID) []metric.Device {
	chosen := make([]metric.Device, 0, len(ids))
	for _, card := range gpus {
		if !slices.Contains(ids, gpu.ID{GPU: card.Index, MIG: gpu.Whole}) {
			card.Instances = slices.DeleteFunc(slices.Clone(card.Instances), func(d metric.Device) bool {
				return !slices.Contains(ids, gpu.ID{GPU: card.Index, MIG: d.Index})
			})
			if len(card.Instances) == 0 {
				continue
			}
		}
		chosen = append(chosen, card)
	}
	return chosen
}

func inventory(gpus []metric.Device) string {
	var parts []string
	for id, d := range gpu.All(gpus) {
		nameless := "no name"
		if gpu.Lost(d) {
			nameless = "lost"
		}
		parts = append(parts, fmt.Sprintf("%s (%s)", id.Label(), cmp.Or(strings.TrimSpace(d.Name+" "+d.UUID), nameless)))
	}
	return strings.Join(parts, ", ")
}

// A Restriction keeps a job, and its recording, to some of the GPUs.
type Restriction struct {
	Env     []string // to add to the job's environment
	Visible string   // the value of the first of those, which lists the GPUs as the vendor's runtime names them
	List    string   // the GPUs as [Select] takes them
}

// Restrict returns the Restriction to the chosen GPUs or MIG instances of a
// reading, for a job that otherwise has this process's environment.
func Restrict(gpus, chosen []metric.Device) Restriction {
	env := readEnvironment().runtimeOf(gpus).Restrict(gpus, chosen)
	_, visible, _ := strings.Cut(env[0], "=")
	var entries []string
	for _, d := range chosen {
		entries = append(entries, cmp.Or(gpu.OwnUUID(&d, gpus), strconv.Itoa(d.Index)))
	}
	return Restriction{env, visible, strings.Join(entries, ",")}
}
