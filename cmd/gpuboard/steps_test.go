//go:build linux && cgo

package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// counting is a job that does something with $i at each step, until the file "end" exists.
func counting(step string) string {
	return `i=0; while [ ! -e end ]; do i=$((i+1)); ` + step + `; sleep 0.03; done`
}

func TestStepsWithoutEventFiles(t *testing.T) {
	const pattern = `--step-pattern=step.(\d+)`
	for _, c := range []struct{ name, flags, job, taken string }{
		{"output in a file", pattern, counting(`echo "step $i"`), "out"},
		{"output that a script redirects", pattern, `sh -c '` + counting(`echo "step $i"`) + `' > own.log; true`, "own.log"},
		{"output through tee", pattern, counting(`echo "step $i"`) + ` | tee tee.log > /dev/null`, "tee.log"},
		{"JSON Lines", "--follow=log.jsonl", counting(`echo "{\"step\": $i}" >> log.jsonl`), "log.jsonl"},
		{
			"Lightning's table", "", `f=lightning_logs/version_0/metrics.csv; mkdir -p ${f%/*}; echo epoch,step > $f; ` + counting(`echo 0,$i >> $f`),
			"metrics.csv",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newMachine(t)
			m.mkdir("logs")
			p := m.command("run"+fast+c.flags, "--", "sh", "-c", c.job)
			p.Stdout = m.create("out")
			p.start()
			m.more("by_step/seconds_per_step", 3)
			m.touch("end")
			p.exits(0)
			p.said(1, "taking the steps", c.taken+"\n", "by_step/working_percent")
			logtest.Equal(t, "the steps rise", slices.IsSorted(m.log().Steps["by_step/seconds_per_step"]), true)
		})
	}
}

func TestTwoJobsInOneFileTakeNoSteps(t *testing.T) {
	m := newMachine(t)
	var jobs []*process
	for _, name := range []string{"a", "b"} {
		m.mkdir("logs/" + name)
		bar := counting(`printf '\rEpoch 0:   1%%|#   | %d/90000 [00:01<09:00, 30.00it/s]' $i`)
		p := m.command("run --interval 50ms --logdir logs/"+name, "--", "sh", "-c", "touch "+name+"; until [ -e go ]; do sleep 0.03; done; "+bar)
		p.Stdout = m.appendTo("out", "")
		jobs = append(jobs, p.start())
		m.until("the job", func() bool { _, err := os.Stat(m.Path(name)); return err == nil })
	}
	m.touch("go")
	m.more("GPU_0/load", 60)
	m.touch("end")
	for _, p := range jobs {
		p.exits(0)
		p.said(1, "another job prints to")
	}
	logtest.Equal(t, "steps", m.log().Steps["by_step/seconds_per_step"], nil)
}

func TestANeighboursTableGivesNoSteps(t *testing.T) {
	m := newMachine(t)
	m.mkdir("logs")
	p := m.command("run"+fast, "--", "sh", "-c", "touch began; "+counting("true")).start()
	m.until("the job", func() bool { _, err := os.Stat(m.Path("began")); return err == nil })
	const table = "lightning_logs/version_0/metrics.csv"
	neighbour := m.command("run --logdir other", "--", "sh", "-c",
		"mkdir -p lightning_logs/version_0; echo epoch,step > "+table+"; "+strings.Replace(counting("echo 0,$i >> "+table), "end", "later", 1)).start()
	m.until("its steps", func() bool { return strings.Count(m.File(table), "\n") > 60 })
	m.touch("end")
	p.exits(0)
	m.touch("later")
	neighbour.exits(0)
	p.said(1, table+" may be another job's")
}

func TestWithoutAJobTheAdviceIsToNameOne(t *testing.T) {
	newMachine(t).ends(0, "record"+fast+"--duration 300ms").said(1, "--pid reads a job's progress bar")
}

func TestAPipeIsLeftAlone(t *testing.T) {
	m := newMachine(t)
	m.mkdir("logs")
	p := m.command("run"+fast+`--step-pattern=(\d+)`, "--", "sh", "-c", "echo 1; "+job).start()
	m.more("GPU_0/load", 5)
	m.touch("end")
	p.exits(7)
	logtest.Equal(t, "the job's output", p.stdout.String(), "1\n")
	p.said(1, "--step-pattern had no file to read")
}

func (m *machine) create(name string) *os.File { return m.appendTo(name, "") }

// appendTo opens a file as >> does, and adds a text.
func (m *machine) appendTo(name, text string) *os.File {
	f, err := os.OpenFile(m.Path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	must(m, err)
	m.Cleanup(func() { _ = f.Close() })
	_, err = f.WriteString(text)
	must(m, err)
	return f
}
