package nvidia

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/metric"
)

const visibleDevices = "CUDA_VISIBLE_DEVICES"

// A CUDA picks GPUs as CUDA does in one environment.
type CUDA struct {
	entries    []string // nil where the variable is unset
	inBusOrder bool
}

// NewCUDA reads an environment through lookup, which is as [os.LookupEnv].
func NewCUDA(lookup func(string) (string, bool)) (c CUDA) {
	if list, set := lookup(visibleDevices); set {
		for entry := range strings.SplitSeq(list, ",") {
			c.entries = append(c.entries, strings.TrimSpace(entry))
		}
	}
	order, _ := lookup("CUDA_DEVICE_ORDER")
	c.inBusOrder = order == "PCI_BUS_ID"
	return c
}

// IsUUID reports whether s begins as the UUID of a GPU or a MIG instance does.
func IsUUID(s string) bool { return hasPrefix(s, "GPU-") || hasPrefix(s, "MIG-") }

func hasPrefix(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

// Visible returns the GPUs that a program would see, and the setting that decides
// so. Both are empty where there is no setting.
func (c CUDA) Visible(gpus []metric.Device) (ids []gpu.ID, setting string) {
	if c.entries == nil {
		return nil, ""
	}
	setting = fmt.Sprintf("%s=%q", visibleDevices, strings.Join(c.entries, ","))
	byUUID := IsUUID(c.entries[0]) // The first entry decides, and one of the other kind is bad.
	find := findIndex
	if byUUID {
		find = c.Find
	}
	for _, entry := range c.entries {
		if IsUUID(entry) != byUUID {
			break
		}
		id, ok := find(gpus, entry)
		if !ok {
			break // CUDA stops at the first bad entry.
		}
		if !byUUID && slices.Contains(ids, id) {
			return nil, setting // CUDA refuses a list that repeats an index.
		}
		ids = append(ids, id)
	}
	return ids, setting
}

// findIndex reads the leading digits, and counts only the GPUs that CUDA may open.
func findIndex(gpus []metric.Device, entry string) (gpu.ID, bool) {
	entry = strings.TrimPrefix(entry, "+")
	n, err := strconv.Atoi(strings.TrimSuffix(entry, strings.TrimLeft(entry, "0123456789")))
	if err != nil || n >= len(gpus) {
		return gpu.ID{}, false
	}
	return gpu.ID{GPU: gpus[n].Index, MIG: gpu.Whole}, true
}

// Find takes a UUID, a prefix of just one, or MIG-GPU-<uuid>/<gi>/<ci>.
func (CUDA) Find(gpus []metric.Device, entry string) (gpu.ID, bool) {
	var matches, nameless []gpu.ID
	parent, instance, byIDs := strings.Cut(entry[len("MIG-"):], "/")
	var card *metric.Device
	for id, d := range gpu.All(gpus) {
		if id.MIG == gpu.Whole {
			card = d
		}
		inParent := byIDs && hasPrefix(card.UUID, parent)
		// nvidia-smi lists instances without their ids, so there the GPU stands for them.
		lacksIDs := len(d.Instances) > 0 && d.Instances[0].InstanceID == ""
		switch {
		case hasPrefix(d.UUID, entry), inParent && (d.InstanceID == instance || lacksIDs):
			matches = append(matches, id)
		case d.UUID == "" && gpu.Lost(d):
			nameless = append(nameless, id)
		}
	}
	if len(matches) == 0 && len(nameless) > 0 {
		return nameless[0], true // it may be the GPU that was lost before it gave its UUID
	}
	if len(matches) != 1 {
		return gpu.ID{}, false
	}
	return matches[0], true
}

// Ambiguous reports whether indices pick some of the GPUs, in an order that may not be
// NVML's. By default CUDA puts first the model that it guesses is fastest.
func (c CUDA) Ambiguous(gpus []metric.Device) bool {
	byIndex := c.entries != nil && !IsUUID(c.entries[0])
	if !byIndex || c.inBusOrder || !gpu.MixesModels(gpus) {
		return false
	}
	ids, _ := c.Visible(gpus)
	return len(ids) > 0 && len(ids) < len(gpus)
}

// Restrict returns the environment entry under which CUDA shows just the chosen GPUs.
func (CUDA) Restrict(_, chosen []metric.Device) []string {
	var uuids []string
	for _, d := range chosen {
		uuids = append(uuids, d.UUID)
	}
	return []string{visibleDevices + "=" + strings.Join(uuids, ",")}
}
