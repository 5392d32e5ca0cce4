// Package gpu holds what every part of gpuboard must agree on about GPUs:
// which are the job's, what each is called, when one is lost or idle, and
// which values are possible.
package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gpuboard/gpuboard/metric"
)

// IdleBelow is the load, in percent, under which a GPU counts as idle.
const IdleBelow = 5

// ErrNoGPU is wrapped by every error which says that no GPU can be read.
var ErrNoGPU = errors.New("no GPU")

// ErrLost is wrapped by the error of a GPU that the driver itself calls lost.
var ErrLost = errors.New("the driver has lost it")

// ErrSuspended is the error of a GPU that sleeps. It is no fault.
var ErrSuspended = errors.New("it is suspended, so its sensors are left alone")

// An ID names a GPU, or one MIG instance of it.
type ID struct {
	GPU int
	MIG int // Whole for the GPU itself
}

// Whole is the ID.MIG of a GPU that is not an instance.
const Whole = -1

// String returns the first part of the device's tags: GPU_0 or GPU_0_mig1.
func (id ID) String() string {
	if id.MIG == Whole {
		return "GPU_" + strconv.Itoa(id.GPU)
	}
	return fmt.Sprintf("GPU_%d_mig%d", id.GPU, id.MIG)
}

// Label returns the device's name in a table: "0" or "0 MIG 1".
func (id ID) Label() string {
	if id.MIG == Whole {
		return strconv.Itoa(id.GPU)
	}
	return fmt.Sprintf("%d MIG %d", id.GPU, id.MIG)
}

// Compare orders GPUs by index, each before its instances.
func (id ID) Compare(other ID) int { return cmp.Or(id.GPU-other.GPU, id.MIG-other.MIG) }

// ParseID undoes [ID.String].
func ParseID(s string) (ID, bool) {
	id := ID{MIG: Whole}
	rest, ok := strings.CutPrefix(s, "GPU_")
	if !ok {
		return id, false
	}
	gpu, mig, isMIG := strings.Cut(rest, "_mig")
	id.GPU, _ = strconv.Atoi(gpu)
	if isMIG {
		id.MIG, _ = strconv.Atoi(mig)
	}
	return id, id.GPU >= 0 && id.String() == s
}

// All yields each GPU, followed by its MIG instances.
func All(gpus []metric.Device) iter.Seq2[ID, *metric.Device] {
	return func(yield func(ID, *metric.Device) bool) {
		for i := range gpus {
			gpu := &gpus[i]
			if !yield(ID{gpu.Index, Whole}, gpu) {
				return
			}
			for j := range gpu.Instances {
				if !yield(ID{gpu.Index, gpu.Instances[j].Index}, &gpu.Instances[j]) {
					return
				}
			}
		}
	}
}

// Lost reports whether a fault kept everything of d from being read.
func Lost(d *metric.Device) bool {
	_, fault := split(d.Err)
	return fault != nil && d.Values.Len() == 0 && len(d.Instances) == 0
}

// AnyAlive reports whether any of the GPUs could be read.
func AnyAlive(gpus []metric.Device) bool {
	for i := range gpus {
		if !Lost(&gpus[i]) {
			return true
		}
	}
	return false
}

// Unusable returns an error if none of the GPUs could be read.
func Unusable(gpus []metric.Device) error {
	switch {
	case len(gpus) == 0:
		return fmt.Errorf("%w: the source lists none", ErrNoGPU)
	case AnyAlive(gpus):
		return nil
	}
	return fmt.Errorf("%w can be read, since %w; look for Xid or amdgpu errors in dmesg, and reset it or reboot", ErrNoGPU, gpus[0].Err)
}

var sourceNames = map[string]string{"nvml": "NVML", "smi": "nvidia-smi", "amd": "amdgpu"}

// SourceName gives a built-in source the name that people know it by.
func SourceName(source string) string { return cmp.Or(sourceNames[source], source) }

// IsBuiltIn reports whether a source is one of gpuboard's own.
func IsBuiltIn(source string) bool { return sourceNames[source] != "" }

// Key tells a GPU or a MIG instance from every other on its host, whatever its
// index. It is empty if nothing does. The GPUs on a board are known by their
// place, since they may share a UUID or have none.
func Key(d *metric.Device) string {
	if d.Board != "" {
		return d.Board + "/" + d.InstanceID
	}
	return d.UUID
}

// OwnUUID returns d's UUID, unless another of the GPUs has the same.
func OwnUUID(d *metric.Device, gpus []metric.Device) string {
	if slices.ContainsFunc(gpus, func(other metric.Device) bool { return other.UUID == d.UUID && other.Index != d.Index }) {
		return ""
	}
	return d.UUID
}

// MixesModels reports whether the GPUs are of several models. CUDA may then number
// them otherwise than nvidia-smi does.
func MixesModels(gpus []metric.Device) bool {
	model := ""
	for i := range gpus {
		name := gpus[i].Name
		model = cmp.Or(model, name)
		if name != "" && name != model {
			return true
		}
	}
	return false
}

// Blank returns a device that has d's identity, no reading, and the given error.
func Blank(d *metric.Device, err error) metric.Device {
	return metric.Device{Index: d.Index, UUID: d.UUID, Name: d.Name, InstanceID: d.InstanceID, Board: d.Board, Ordinal: d.Ordinal, Err: err}
}

// MIGWithoutInstance reports whether a GPU is in MIG mode and shows no instance,
// so that nothing can run on it. Sources say so by a list that is empty, but not nil.
func MIGWithoutInstance(d *metric.Device) bool { return d.Instances != nil && len(d.Instances) == 0 }

// ParentInstance names the GPU instance that a MIG instance belongs to. The compute
// instances of one GPU instance share its memory, and its faults.
func ParentInstance(instance *metric.Device) string {
	id, _, _ := strings.Cut(instance.InstanceID, "/")
	return cmp.Or(id, instance.UUID)
}

// SetReasons interprets the driver's mask of reasons for slowed clocks.
func SetReasons(v *metric.Values, mask uint64) {
	const (
		powerCap  = 0x4
		throttled = 0x8 | 0x20 | 0x40 | 0x80 // hardware slowdown, both thermal ones, power brake
	)
	v.Set(metric.Throttled, float64(min(mask&throttled, 1)))
	v.Set(metric.PowerCapped, float64(min(mask&powerCap, 1)))
}

// CleanName returns name, or "" for the garbage that some drivers give under WSL2.
func CleanName(name string) string {
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return ""
	}
	return name
}

// ValidPID tells process ids from the noise that some drivers list.
func ValidPID(pid int) bool { return pid > 0 && pid <= 1<<22 }

// IsDeviceFile reports whether a process that has this file open uses a GPU.
func IsDeviceFile(path string) bool {
	isNVIDIA := strings.Contains(path, "/dev/nvidia") || path == "/dev/dxg" // the latter under WSL2
	isAMD := strings.HasSuffix(path, "/dev/kfd") || strings.Contains(path, "/dev/dri/renderD")
	return isNVIDIA || isAMD
}

// Phrase names GPUs in a sentence: "GPU 3" or "GPUs 0-2, 5".
func Phrase(indices []int) string {
	indices = slices.Compact(slices.Sorted(slices.Values(indices)))
	if len(indices) == 1 {
		return "GPU " + strconv.Itoa(indices[0])
	}
	var parts []string
	for i := 0; i < len(indices); i++ {
		end := i
		for end+1 < len(indices) && indices[end+1] == indices[end]+1 {
			end++
		}
		if end-i >= 2 {
			parts = append(parts, fmt.Sprintf("%d-%d", indices[i], indices[end]))
			i = end
		} else {
			parts = append(parts, strconv.Itoa(indices[i]))
		}
	}
	return "GPUs " + strings.Join(parts, ", ")
}
