package amd

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/metric"
)

// The variables that ROCm reads. Its runtime applies the first, and then HIP
// applies the second to what is left, or the third if the second is empty.
const (
	runtimeVariable = "ROCR_VISIBLE_DEVICES"
	hipVariable     = "HIP_VISIBLE_DEVICES"
	cudaVariable    = "CUDA_VISIBLE_DEVICES"
)

// A ROCm picks GPUs as ROCm does in one environment. It holds the variables that are set.
type ROCm map[string]string

// NewROCm reads an environment through lookup, which is as [os.LookupEnv].
func NewROCm(lookup func(string) (string, bool)) ROCm {
	r := ROCm{}
	for _, name := range []string{runtimeVariable, hipVariable, cudaVariable} {
		if value, set := lookup(name); set {
			r[name] = value
		}
	}
	return r
}

// Visible returns the GPUs that a HIP program would see, in its order, and the
// settings that had a say.
func (r ROCm) Visible(gpus []metric.Device) (ids []gpu.ID, settings string) {
	var applied []string
	shown := make([]*metric.Device, len(gpus))
	for i := range gpus {
		shown[i] = &gpus[i]
	}
	slices.SortStableFunc(shown, func(a, b *metric.Device) int { return a.Ordinal - b.Ordinal })
	if value, set := r[runtimeVariable]; set {
		shown, applied = filterRuntime(shown, value), append(applied, fmt.Sprintf("%s=%q", runtimeVariable, value))
	}
	for _, name := range []string{hipVariable, cudaVariable} {
		if value := r[name]; value != "" {
			shown, applied = filterHIP(shown, value), append(applied, fmt.Sprintf("%s=%q", name, value))
			break
		}
	}
	for _, d := range shown {
		ids = append(ids, gpu.ID{GPU: d.Index, MIG: gpu.Whole})
	}
	return ids, strings.Join(applied, " with ")
}

// Ambiguous reports false, since KFD tells ROCm's order.
func (ROCm) Ambiguous([]metric.Device) bool { return false }

// Find takes a UUID, or a prefix of just one.
func (ROCm) Find(gpus []metric.Device, uuid string) (id gpu.ID, ok bool) {
	matches := 0
	for i := range gpus {
		if beginsWith(&gpus[i], uuid) {
			id, matches = gpu.ID{GPU: gpus[i].Index, MIG: gpu.Whole}, matches+1
		}
	}
	return id, matches == 1
}

// beginsWith reports whether a GPU's UUID has a prefix, in either case, that holds a digit at least.
func beginsWith(d *metric.Device, prefix string) bool {
	return len(prefix) > len("GPU-") && strings.HasPrefix(strings.ToUpper(d.UUID), strings.ToUpper(prefix))
}

// filterRuntime takes numbers as C writes them, and prefixes of just one UUID in
// either case. The list ends at the first item that is bad or repeated.
func filterRuntime(gpus []*metric.Device, list string) (shown []*metric.Device) {
	for item := range strings.SplitSeq(list, ",") {
		item = strings.TrimSpace(item)
		var matches []*metric.Device
		n, err := strconv.ParseInt(item, 0, 32)
		for i, d := range gpus {
			if err == nil && int64(i) == n || beginsWith(d, item) {
				matches = append(matches, d)
			}
		}
		if len(matches) != 1 || slices.Contains(shown, matches[0]) {
			break
		}
		shown = append(shown, matches[0])
	}
	return shown
}

// filterHIP takes plain decimal numbers, and for a prefix of UUIDs the first GPU
// that has it. It skips a repeated item, and ends at a bad one.
func filterHIP(gpus []*metric.Device, list string) (shown []*metric.Device) {
	for item := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(gpus, func(d *metric.Device) bool { return strings.HasPrefix(item, "GPU-") && strings.HasPrefix(d.UUID, item) })
		if n, _ := strconv.Atoi(item); strconv.Itoa(n) == item {
			i = n
		}
		if i < 0 || i >= len(gpus) {
			break
		}
		if !slices.Contains(shown, gpus[i]) {
			shown = append(shown, gpus[i])
		}
	}
	return shown
}

// Restrict returns the environment entries under which ROCm shows just the chosen
// of all GPUs, in that order. The first entry lists them: by UUID, or by ROCm's
// own number where a UUID is missing or shared. The others replace HIP's
// variables, where they are set and would now mean other GPUs.
func (r ROCm) Restrict(gpus, chosen []metric.Device) (env []string) {
	var names, places []string
	for place, d := range chosen {
		names = append(names, cmp.Or(gpu.OwnUUID(&d, gpus), strconv.Itoa(d.Ordinal)))
		places = append(places, strconv.Itoa(place))
	}
	env = []string{runtimeVariable + "=" + strings.Join(names, ",")}
	for _, name := range []string{hipVariable, cudaVariable} {
		if _, set := r[name]; set {
			env = append(env, name+"="+strings.Join(places, ","))
		}
	}
	return env
}
