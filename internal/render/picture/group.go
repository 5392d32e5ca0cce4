package picture

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/plain"
)

// minRows leaves room for the GPUs that stand out most, the others that do, and the rest.
const minRows = 3

// A Group is the GPUs that share a row.
type Group struct {
	Label string // such as "GPU 0", "node7 GPUs 1-7" or "4080 other GPUs"; not escaped
	// Reason says why they are shown apart from the others, if they are: "88 °C against 70".
	Reason  string
	Devices []*Device
}

// Groups gives each GPU of a job's budget a row. If that makes too many, those of a node that
// stand out share one, and so do its others. If that is still too many, all the others share one.
// There are never more than maxRows, or than 3 if that is more.
func Groups(j analysis.Job, maxRows int) (groups []Group) {
	maxRows = max(maxRows, minRows)
	all := budgeted(j)
	sizes := map[string]int{}
	for _, d := range all {
		sizes[d.Node]++
	}
	if len(all) <= maxRows {
		for i := range all {
			groups = append(groups, Group{Label: label(all[i:i+1], sizes), Devices: all[i : i+1]})
		}
		return groups
	}
	odd, usual := split(all)
	nodes := ByNode(usual)
	if len(odd)+len(nodes) > maxRows && len(usual) > 0 {
		nodes = [][]*Device{usual}
	}
	groups = odd
	for i := range groups {
		groups[i].Label = label(groups[i].Devices, sizes)
	}
	if room := maxRows - len(nodes); len(odd) > room {
		more := Group{Reason: "each unlike the rest"}
		for _, g := range odd[room-1:] {
			more.Devices = append(more.Devices, g.Devices...)
		}
		more.Label = plain.Count(len(more.Devices), "more GPU")
		groups = append(groups[:room-1], more)
	}
	for _, devices := range nodes {
		g := Group{Label: label(devices, sizes), Devices: devices}
		if len(odd) > 0 && len(ByNode(devices)) > 1 {
			g.Label = plain.Count(len(devices), "other GPU")
		}
		groups = append(groups, g)
	}
	return groups
}

// A set is the GPUs of one node that stand out in one way.
type set struct {
	reasons
	devices []*Device
}

// split returns a group without a label for each set, and all other GPUs. The rarest kind
// of set is first, so that what every node has, such as a rank that saves, hides no hot node.
func split(all []*Device) (odd []Group, usual []*Device) {
	type key struct {
		node string
		part budget.Part // NumParts where the budget is not the only reason
	}
	var sets []*set
	byKey, found := map[key]*set{}, outliers(all)
	for _, d := range all {
		own := found[d]
		if own == nil {
			usual = append(usual, d)
			continue
		}
		k := key{d.Node, budget.NumParts}
		if own.worst() == oddBudget {
			k.part = own[oddBudget].part
		}
		if byKey[k] == nil {
			byKey[k] = &set{}
			sets = append(sets, byKey[k])
		}
		byKey[k].devices = append(byKey[k].devices, d)
		for t := range numDeviations {
			byKey[k].add(t, own[t])
		}
	}
	var count [numDeviations]int
	for _, s := range sets {
		count[s.worst()]++
	}
	slices.SortStableFunc(sets, func(a, b *set) int {
		x, y := a.worst(), b.worst()
		return cmp.Or(count[x]-count[y], int(x-y), cmp.Compare(b.reasons[y].size, a.reasons[x].size))
	})
	for _, s := range sets {
		odd = append(odd, Group{Reason: s.words(), Devices: s.devices})
	}
	return odd, usual
}

// words leaves out power beside any other reason, of which it is a symptom.
func (r *reasons) words() string {
	var texts []string
	for t, each := range r {
		if each.size > 0 && (deviation(t) != oddPower || len(texts) == 0) {
			texts = append(texts, each.text)
		}
	}
	return strings.Join(texts, ", ")
}

// label takes the number of GPUs on each of the job's nodes.
func label(devices []*Device, sizes map[string]int) string {
	switch node, nodes := devices[0].Node, len(ByNode(devices)); {
	case nodes > 1:
		return plain.Count(nodes, "node")
	case len(sizes) == 1:
		return gpuLabel(devices)
	case len(devices) == sizes[node]:
		return node
	default:
		return node + " " + gpuLabel(devices)
	}
}

func gpuLabel(devices []*Device) string {
	if len(devices) == 1 {
		return "GPU " + devices[0].ID.Label()
	}
	var indices []int
	for _, d := range devices {
		indices = append(indices, d.ID.GPU)
	}
	slices.Sort(indices)
	return gpu.Phrase(slices.Compact(indices))
}

// Shorten cuts a label to so many columns. It keeps the end, where the names of nodes differ.
func Shorten(label string, n int) string {
	const cut = ".."
	if plain.Width(label) > n {
		return cut + plain.Tail(label, n-len(cut))
	}
	return label
}
