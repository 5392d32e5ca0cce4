package picture

import (
	"cmp"
	"path"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/gpu"
)

// A Device is a GPU or a MIG instance of a job's node, in all the runs that recorded it.
type Device struct {
	Node string // the name of the node's first run, without its directory
	ID   gpu.ID
	Uses []Use
}

// A Use is a Device in one run.
type Use struct {
	*analysis.GPU
	run   *analysis.Summary
	row   *analysis.Row // nil outside the budget
	start int
}

// InBudget reports whether the job's budget counts the device in any run.
func (d *Device) InBudget() bool {
	return slices.ContainsFunc(d.Uses, func(u Use) bool { return u.row != nil })
}

// Devices lists each of a job's devices once, node by node.
func Devices(j analysis.Job) []*Device {
	type node struct {
		name    string
		devices []*Device
	}
	var nodes []*node
	byMachine := map[string]*node{}
	for start, each := range j.Starts {
		for i := range each.Runs {
			run := &each.Runs[i]
			machine := cmp.Or(run.Machine, run.Name)
			n := byMachine[machine]
			if n == nil {
				n = &node{name: path.Base(run.Name)}
				byMachine[machine], nodes = n, append(nodes, n)
			}
			for k := range run.GPUs {
				u := Use{GPU: &run.GPUs[k], run: run, start: start}
				if at := slices.IndexFunc(run.Timeline.Rows, func(r analysis.Row) bool { return r.ID == u.ID }); at >= 0 {
					u.row = &run.Timeline.Rows[at]
				}
				at := slices.IndexFunc(n.devices, func(d *Device) bool { return d.ID == u.ID })
				if at < 0 {
					at, n.devices = len(n.devices), append(n.devices, &Device{Node: n.name, ID: u.ID})
				}
				n.devices[at].Uses = append(n.devices[at].Uses, u)
			}
		}
	}
	var all []*Device
	for _, n := range nodes {
		all = append(all, n.devices...)
	}
	return all
}

// budgeted returns the job's devices that count in its budget, with the uses that do.
func budgeted(j analysis.Job) []*Device {
	all := slices.DeleteFunc(Devices(j), func(d *Device) bool { return !d.InBudget() })
	for _, d := range all {
		d.Uses = slices.DeleteFunc(d.Uses, func(u Use) bool { return u.row == nil })
	}
	return all
}

// ByNode cuts a list wherever the node changes.
func ByNode(devices []*Device) (nodes [][]*Device) {
	for i, d := range devices {
		if i == 0 || d.Node != devices[i-1].Node {
			nodes = append(nodes, nil)
		}
		nodes[len(nodes)-1] = append(nodes[len(nodes)-1], d)
	}
	return nodes
}
