//go:build linux && cgo

package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/internal/testutil/wandbtest"
)

// stallsFor is a GPU that trains, but for so many minutes from the fifth on.
func stallsFor(minutes int) wandbtest.GPU {
	return func(sample int) (load, memory, temperature float64) {
		if sample >= 20 && sample < 20+4*minutes {
			return 0, 60, 50
		}
		return wandbtest.Training(sample)
	}
}

// newLab imports twenty runs, one a day. The large one works the largest share of its
// time among those that stall, and loses most.
func newLab(t *testing.T) *machine {
	m := newMachine(t)
	for day := range 20 {
		r := wandbtest.Run{
			ID: fmt.Sprint("day", day+1), Start: time.Date(2025, 3, day+1, 9, 0, 0, 0, time.UTC), Samples: 120,
			GPUs: []wandbtest.GPU{wandbtest.Training, wandbtest.Steady(0, 1, 30)}, Process: []int{0}, ExitCode: new(0),
		}
		switch day + 1 {
		case 3:
			r.Name, r.GPUs[0], r.ExitCode = "small", stallsFor(15), new(1)
		case 12:
			r.Name, r.GPUs, r.Process = "large", []wandbtest.GPU{stallsFor(6), stallsFor(6), stallsFor(6), stallsFor(6)}, nil
		}
		_, err := r.Write(m.Path("wandb"))
		must(t, err)
	}
	p := m.command("import wandb --logdir lab").start()
	p.exits(0)
	p.said(1, "imported 20 W&B runs", "gpuboard report lab")
	return m
}

// prints runs a command that exits with a status, and matches its output to each expression.
func (m *machine) prints(status int, line string, expressions ...string) string {
	m.Helper()
	p := m.command(line).start()
	p.exits(status)
	output := p.stdout.String() + p.stderr.String()
	for _, e := range expressions {
		if !regexp.MustCompile("(?m)" + e).MatchString(output) {
			m.Errorf("%q lacks %s:\n%s", line, e, output)
		}
	}
	return output
}

func TestALabsJobsInOneTable(t *testing.T) {
	m := newLab(t)
	output := m.prints(0, "report lab",
		`\A20 jobs from 2025-03-01 to 2025-03-20: 11\.4 GPU-hours`,
		`main cause\nlarge-day12 +2025-03-12 +4\? +29m45s +7\d% +0\.4\d +finished +stall\nsmall-day3 +2025-03-03 +1 +29m45s +4\d% +0\.2\d +failed +stall\nday\d+ .* -$`,
		`^5 more jobs lost .*--all`, `^To open one job: gpuboard report lab/large-day12$`, `^stall +0\.6\d +\d+% +2 +large-day12$`, `^For 1 job, marked`)
	logtest.Equal(t, "under 70 lines", strings.Count(output, "\n") < 70, true)
	logtest.Equal(t, "a finding on a GPU that was not the job's", strings.Contains(output, "unused_gpu"), false)

	all := m.prints(0, "report lab --all")
	logtest.Equal(t, "the rows of all jobs", len(regexp.MustCompile(`(?m)^\S+ +2025-03-\d\d +\d`).FindAllString(all, -1)), 20)
	m.prints(0, "report lab/large-day12", `^1\. stall`)
	m.prints(0, "report lab --price 10 --co2 500", `Cost 114\.\d\d, of which \d+\.\d\d was lost`, `cost +kg CO2`, `^large-day12 .* 19\.83 +0\.\d+ +finished`)
	m.prints(0, "report lab/day1 lab/day2 lab/day1", `\A2 jobs from`)
	m.prints(0, "report lab --since 2025-03-09", `\A12 jobs from 2025-03-09`)
	m.prints(1, "report lab --since 7d", "no job has run since")
	m.prints(2, "report lab --since soon", "give a date")
	m.prints(3, "report lab --min-working 60", `--min-working.*small-day3|small-day3.*--min-working`)

	m.prints(0, "import wandb --logdir lab", "imported 0 W&B runs; 20 imported before")
	logtest.Equal(t, "the report after a second import", m.prints(0, "report lab"), output)
}
