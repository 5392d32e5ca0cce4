package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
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

// A comparison is a source of gpuboard's, and the tool that it must agree with.
type comparison struct {
	source, tool string // their names
	read         source.ReadFunc
	// readTool is given the reading before, to pick the same GPUs and the same memory.
	readTool func(ctx context.Context, before []metric.Device) (metric.Snapshot, error)
}

type round struct{ before, tool, after metric.Snapshot }

// openComparisons returns one for each vendor of which the machine has a GPU, and the name of a GPU.
// With none, the error says why.
func openComparisons(ctx context.Context) (present []comparison, gpuName string, err error) {
	nvml, nvmlErr := source.New("nvml")
	smi, smiErr := source.New("smi")
	amd, amdErr := source.New("amd")
	if err := errors.Join(nvmlErr, smiErr, amdErr); err != nil {
		return nil, "", err
	}
	readSMI := func(ctx context.Context, _ []metric.Device) (metric.Snapshot, error) {
		return smi.Read(ctx, gpu.Request{})
	}
	tool := installedAMDTool()
	comparisons := []comparison{{"NVML", "nvidia-smi", nvml.Read, readSMI}, {"sysfs", tool.name, amd.Read, tool.read}}
	var absent []error
	for _, c := range comparisons {
		if s, err := source.Ask(ctx, time.Minute, c.read); err != nil {
			absent = append(absent, err)
		} else if len(s.Devices) > 0 {
			present, gpuName = append(present, c), cmp.Or(gpuName, s.Devices[0].Name)
		}
	}
	if len(present) == 0 {
		return nil, "", cmp.Or(errors.Join(absent...), errors.New("no GPU: the driver lists none"))
	}
	return present, gpuName, nil
}

// run writes a table of every metric, and returns whether all agree.
func (c comparison) run(ctx context.Context, details io.Writer) result {
	var all []round
	var err error
	took := map[string]time.Duration{}
	read := func(what string, f source.ReadFunc) (s metric.Snapshot) {
		if start := time.Now(); err == nil {
			s, err = source.Ask(ctx, time.Minute, f)
			took[what] = time.Since(start).Round(time.Microsecond)
		}
		return s
	}
	for range rounds {
		read("quick", func(ctx context.Context, r gpu.Request) (metric.Snapshot, error) {
			r.Quick = true
			return c.read(ctx, r)
		})
		before := read("detail", c.read)
		tool := read("tool", func(ctx context.Context, _ gpu.Request) (metric.Snapshot, error) {
			return c.readTool(ctx, before.Devices)
		})
		all = append(all, round{before, tool, read("detail", c.read)})
		if err != nil {
			return result{failed, err.Error()}
		}
		time.Sleep(150 * time.Millisecond) // GPM's shortest window
	}
	text, differences := c.compare(all)
	fmt.Fprint(details, text)
	return judge(differences == 0, "%s; a sample took %v, a detail sample %v, and %s %v",
		plain.Count(differences, "difference"), took["quick"], took["detail"], c.tool, took["tool"])
}

func (c comparison) compare(all []round) (text string, differences int) {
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
