//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gpuboard/gpuboard/internal/plain"
)

// The stand-in's scripts for a job that loses no GPU time, and one that loses most.
const (
	healthyGPUs = "* frozen 1"
	starvedGPUs = "* load 40\n* sm 30\n* frozen 1"
)

func tool(set string) string {
	cmd := exec.Command("scripts/tool", set)
	cmd.Stderr = os.Stderr
	return strings.TrimSpace(string(must(cmd.Output())))
}

// A watcher is gpuboard or py-spy around a job, with what it used in the window.
type watcher struct {
	cmd *exec.Cmd
	dir string
	cpu time.Duration
	mb  float64
}

// stacks measures what reading Python stacks adds to "run". It runs every job at once,
// with stacks and without, so that all meet the same machine.
func (b bench) stacks() {
	python := filepath.Join(tool("trainers"), "python")
	const settled = 90 * time.Second // for the imports, and for the pace to slow down
	jobs := []struct{ name, gpus, args string }{
		{"8 healthy ranks, 4 workers each", healthyGPUs, "8 4 0"},
		{"8 starved ranks, 4 workers each", starvedGPUs, "8 4 8"},
		{"32 starved ranks, 4 workers each", starvedGPUs, "32 4 8"},
		{"1 starved rank", starvedGPUs, "1 0 1"},
	}
	var all []*watcher
	watch := func(gpus, wrapper, args string) {
		dir := b.fresh()
		check(os.WriteFile(filepath.Join(dir, "config.yaml"), nil, 0o600)) // "run" leaves an empty logdir alone
		argv := slices.Concat(strings.Fields(strings.ReplaceAll(wrapper, "DIR", dir)), []string{"--", python, "bench/ranks.py"}, strings.Fields(args))
		w := &watcher{cmd: b.onDriver(gpus, argv...), dir: dir}
		w.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		check(w.cmd.Start())
		all = append(all, w)
		time.Sleep(time.Second / 9) // so that none wakes a processor for another
	}
	defer func() {
		for _, w := range all {
			_ = syscall.Kill(-w.cmd.Process.Pid, syscall.SIGKILL)
			_ = w.cmd.Wait() // it was killed
		}
	}()
	for _, job := range jobs {
		watch(job.gpus, b.ownCopy()+" run --logdir DIR --stacks off", job.args)
		watch(job.gpus, b.ownCopy()+" run --logdir DIR --stacks auto", job.args)
	}
	watch("", tool("py-spy")+"/py-spy record --nonblocking --idle --rate 8 --format raw --output DIR/stacks", jobs[len(jobs)-1].args)

	time.Sleep(max(settled, *warmUp))
	for _, w := range all {
		w.cpu, w.mb = w.cpuTime(), megabytes(w.dir)
	}
	time.Sleep(*window)
	for _, w := range all {
		w.cpu, w.mb = w.cpuTime()-w.cpu, megabytes(w.dir)-w.mb
	}
	perSecond := func(cpu time.Duration) string { return fmt.Sprintf("%.2f", 1000*cpu.Seconds()/window.Seconds()) }
	rows := [][]string{{"", "CPU ms/s: off", "on", "added", "PSS MiB: off", "on", "added MB a day"}}
	for i, job := range jobs {
		off, on := all[2*i], all[2*i+1]
		rows = append(rows, []string{
			job.name, perSecond(off.cpu), perSecond(on.cpu), perSecond(on.cpu - off.cpu),
			fmt.Sprintf("%.1f", off.pss()), fmt.Sprintf("%.1f", on.pss()), fmt.Sprintf("%.1f", (on.mb-off.mb)/window.Hours()*24),
		})
	}
	spy := all[len(all)-1]
	fmt.Print(plain.Table(rows))
	fmt.Printf("py-spy, on that one rank at the same 8 stacks a second: %s ms/s, %.1f MiB\n", perSecond(spy.cpu), spy.pss())
}

// ownCopy returns a copy of gpuboard, so that one run's PSS counts all of its code.
func (b bench) ownCopy() string {
	path := filepath.Join(b.fresh(), "gpuboard")
	output(exec.Command("cp", gpuboard, path))
	return path
}

// processes leaves out the job's. It fails if the job has ended.
func (w *watcher) processes() (pids []int) {
	root, running := w.cmd.Process.Pid, tree(w.cmd.Process.Pid)
	for _, p := range running {
		if p.PID == root || procFile(p.PID, "comm") == "gpuboard-helper\n" {
			pids = append(pids, p.PID)
		}
	}
	if len(pids) == len(running) {
		check(fmt.Errorf("%v has ended", w.cmd))
	}
	return pids
}

func (w *watcher) cpuTime() (total time.Duration) {
	for _, pid := range w.processes() {
		for _, task := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))) {
			var ns time.Duration
			_, _ = fmt.Sscan(procFile(pid, "task/"+filepath.Base(task)+"/schedstat"), &ns)
			total += ns
		}
	}
	return total
}

func (w *watcher) pss() (mib float64) {
	for _, pid := range w.processes() {
		var kib float64
		_, rest, _ := strings.Cut(procFile(pid, "smaps_rollup"), "Pss:")
		must(fmt.Sscan(rest, &kib))
		mib += kib / 1024
	}
	return mib
}

// steps times a trainer whose stacks are read at the fast pace.
func (b bench) steps() {
	cmd := b.onDriver(starvedGPUs, gpuboard, "run", "--logdir", b.fresh(), "--", filepath.Join(tool("trainers"), "python"), "bench/ranks.py", "steps")
	fmt.Print(string(must(cmd.Output())))
}
