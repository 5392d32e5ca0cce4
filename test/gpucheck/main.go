// Gpucheck is the hardware check. It reads this machine's GPUs as gpuboard does
// and through the vendor's own tool, prints which metrics each supports, and
// fails where they disagree. The tool is nvidia-smi, or for AMD rocm-smi or
// amd-smi. It needs no Go and no gpuboard on the machine.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/source"
	"github.com/gpuboard/gpuboard/metric"
)

// Values move, so the tool reads between two readings of gpuboard's, and a
// metric passes if it lies within their range in any round.
const rounds = 4

// slack is the difference that is allowed, by unit.
var slack = map[string]float64{"%": 2, "GiB": 0.01, "W": 10, "°C": 2, "MHz": 30}

// A check is a source of gpuboard's, and the tool that it must agree with.
type check struct {
	source, tool string // their names
	read         func(context.Context) (metric.Snapshot, error)
	// readTool is given the reading before, to pick the same GPUs and the same memory.
	readTool func(ctx context.Context, before []metric.Device) (metric.Snapshot, error)
}

type round struct{ before, tool, after metric.Snapshot }

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "gpucheck:", err)
		os.Exit(1)
	}
}

// run checks each vendor of which the machine has a GPU.
func run(ctx context.Context) error {
	nvml, nvmlErr := source.New("nvml")
	smi, smiErr := source.New("smi")
	amd, amdErr := source.New("amd")
	if err := errors.Join(nvmlErr, smiErr, amdErr); err != nil {
		return err
	}
	defer nvml.Close()
	defer amd.Close()
	readSMI := func(ctx context.Context, _ []metric.Device) (metric.Snapshot, error) { return smi.Read(ctx) }
	tool := installedAMDTool()
	checks := []check{{"NVML", "nvidia-smi", nvml.Read, readSMI}, {"sysfs", tool.name, amd.Read, tool.read}}
	var absent, failed []error
	for _, c := range checks {
		if _, err := source.Ask(ctx, time.Minute, c.read); err != nil {
			absent = append(absent, err)
		} else {
			failed = append(failed, c.run(ctx))
		}
	}
	if len(absent) == len(checks) {
		return errors.Join(absent...)
	}
	return errors.Join(failed...)
}

func (c check) run(ctx context.Context) error {
	var all []round
	var err error
	took := map[string]time.Duration{}
	read := func(what string, f func(context.Context) (metric.Snapshot, error)) (s metric.Snapshot) {
		if start := time.Now(); err == nil {
			s, err = source.Ask(ctx, time.Minute, f)
			took[what] = time.Since(start).Round(time.Microsecond)
		}
		return s
	}
	for range rounds {
		read("quick", func(ctx context.Context) (metric.Snapshot, error) {
			return c.read(gpu.Request{Quick: true, Progress: gpu.RequestIn(ctx).Progress}.Into(ctx))
		})
		before := read("detail", c.read)
		tool := read("tool", func(ctx context.Context) (metric.Snapshot, error) { return c.readTool(ctx, before.Devices) })
		all = append(all, round{before, tool, read("detail", c.read)})
		if err != nil {
			return err
		}
		time.Sleep(150 * time.Millisecond) // GPM's shortest window
	}
	text, differences := c.compare(all)
	fmt.Printf("%s\nA sample through %s took %v, a detail sample %v, and one through %s %v.\n", text, c.source, took["quick"], took["detail"], c.tool, took["tool"])
	if differences > 0 {
		return fmt.Errorf("%s and %s show %s", c.source, c.tool, plain.Count(differences, "difference"))
	}
	return nil
}

func (c check) compare(all []round) (text string, differences int) {
	for _, r := range all {
		if n := len(all[0].before.Devices); len(r.before.Devices) != n || len(r.tool.Devices) != n || len(r.after.Devices) != n {
			return fmt.Sprintf("%s lists %d GPUs, and %s %d.\n", c.source, len(r.before.Devices), c.tool, len(r.tool.Devices)), 1
		}
	}
	var b strings.Builder
	last := all[len(all)-1]
	for i, d := range last.after.Devices {
		rows := [][]string{{fmt.Sprint("GPU ", d.Index), c.source, c.tool, ""}}
		add := func(name, ours, theirs string, agree bool) {
			ours, theirs = cmp.Or(ours, "-"), cmp.Or(theirs, "-")
			verdict := "agree"
			switch {
			case ours == "-" && theirs == "-":
				verdict = "not supported"
			case theirs == "-":
				verdict = c.source + " only"
			case !agree:
				verdict = "DIFFERENT"
				differences++
			}
			rows = append(rows, []string{name, ours, theirs, verdict})
		}
		other := last.tool.Devices[i]
		for _, fact := range [][3]string{
			{"name", d.Name, other.Name}, {"uuid", d.UUID, other.UUID}, {"address", d.Board, other.Board},
			{"driver", last.after.DriverVersion, last.tool.DriverVersion},
			{"MIG instances", fmt.Sprint(len(d.Instances)), fmt.Sprint(len(other.Instances))},
		} {
			add(fact[0], fact[1], fact[2], fact[1] == fact[2])
		}
		for _, m := range metric.All() {
			if m.Scope == metric.ScopeDevice && !derived(m.Name) {
				add(string(m.Name), plain.Number("%.6g", d.Values.Get(m.Name)), plain.Number("%.6g", other.Values.Get(m.Name)), agree(all, i, m))
			}
		}
		b.WriteString(plain.Table(rows) + "\n")
	}
	return b.String(), differences
}

// derived reports whether the metric is one that a monitor adds up, and no tool shows.
func derived(name metric.Name) bool {
	return name == metric.JobMemoryGiB || name == metric.ThrottledSeconds || name == metric.PowerCappedSeconds
}

func agree(all []round, gpu int, m metric.Description) bool {
	for _, r := range all {
		a, b := r.before.Devices[gpu].Values.Get(m.Name), r.after.Devices[gpu].Values.Get(m.Name)
		if math.Abs(r.tool.Devices[gpu].Values.Get(m.Name)-(a+b)/2) <= math.Abs(a-b)/2+slack[m.Unit] {
			return true
		}
	}
	return false
}
