//go:build linux

package main

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gpuboard/gpuboard/internal/plain"
)

// monitors runs every monitor at once, so that all meet the same machine.
func (b bench) monitors() {
	const frozen = "* frozen 1"
	floor, calls := filepath.Join(b.dir, "floor"), filepath.Join(b.dir, "calls")
	output(exec.Command("go", "build", "-o", floor, "./bench/floor"))
	type monitor struct {
		name, dir string
		cmd       *exec.Cmd
		cpu       time.Duration
		mb        float64
	}
	var all []*monitor
	gpuboard := b.ownCopy() // as it is installed: the kernel maps the linker's own output in larger pieces
	commands := [][3]string{
		{"Python loop", frozen, "python3 bench/loop.py DIR"},
		{"floor", frozen, floor + " DIR/raw"},
		{"record", frozen, gpuboard + " record --logdir DIR"},
		{"run", frozen, gpuboard + " run --logdir DIR -- sleep 1d"},
		{"record, 80 GPUs", "* gpus 80\n" + frozen, gpuboard + " record --logdir DIR"},
		{"record, nvidia-smi", frozen, gpuboard + " record --logdir DIR --source smi"},
	}
	if *beside != "" {
		commands = append(commands, [3]string{"record, the other build", frozen, *beside + " record --logdir DIR"})
	}
	for _, m := range append(commands, [3]string{"", "* log " + calls, gpuboard + " record --logdir DIR"}) {
		dir := b.fresh()
		check(os.WriteFile(filepath.Join(dir, "config.yaml"), nil, 0o600)) // "run" leaves an empty logdir alone
		cmd := b.onDriver(m[1], strings.Fields(strings.ReplaceAll(m[2], "DIR", dir))...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
		check(cmd.Start())
		defer cmd.Wait()                          //nolint:errcheck // it is ended by a signal
		defer cmd.Process.Signal(syscall.SIGTERM) //nolint:errcheck // one that ended early is caught below
		all = append(all, &monitor{name: m[0], dir: dir, cmd: cmd})
		time.Sleep(time.Second / 9) // so that none wakes a processor for another
	}
	time.Sleep(*warmUp + time.Second/18)
	for _, m := range all {
		m.cpu, m.mb = cpuTime(m.cmd.Process.Pid), megabytes(m.dir)
	}
	check(os.Truncate(calls, 0))
	time.Sleep(*window)
	rows := [][]string{{"", "CPU ms/s", "resident MiB", "of that, not code", "MB a day"}}
	perSecond := map[string]float64{}
	for call := range strings.FieldsSeq(string(must(os.ReadFile(calls)))) {
		perSecond[call] += 1 / window.Seconds()
	}
	for _, m := range all[:len(all)-1] {
		pid := m.cmd.Process.Pid
		own, code := resident(pid)
		if own == 0 {
			check(fmt.Errorf("%v has ended", m.cmd))
		}
		m.cpu = cpuTime(pid) - m.cpu
		rows = append(rows, []string{
			m.name, fmt.Sprintf("%.3f", 1000*m.cpu.Seconds()/window.Seconds()), fmt.Sprintf("%.1f", own+code), fmt.Sprintf("%.1f", own),
			fmt.Sprintf("%.0f", (megabytes(m.dir)-m.mb)/window.Hours()*24),
		})
	}
	fmt.Print(plain.Table(rows))
	fmt.Printf("record takes 1/%.1f of the Python loop's CPU time, and %.2f times the floor's\n\n", float64(all[0].cpu)/float64(all[2].cpu), float64(all[2].cpu)/float64(all[1].cpu))
	for _, call := range slices.Sorted(maps.Keys(perSecond)) {
		fmt.Printf("%5.1f calls/s  %s\n", perSecond[call], call)
	}
}

// million runs on a simulated clock, which only a test can have.
func (b bench) million() {
	test := filepath.Join(b.dir, "million")
	output(exec.Command("go", "test", "-c", "-tags", "bench", "-o", test, "./bench"))
	fmt.Println(strings.TrimSuffix(output(b.onDriver("* frozen 1", test)), "\nPASS"))
}

// delay times a command that prints the time, on a driver that never answers.
func (b bench) delay() {
	clock := func(wrapper ...string) (start, printed time.Time) {
		cmd := b.onDriver("* hang 1", append(wrapper, "date", "+%s%N")...)
		start = time.Now()
		return start, time.Unix(0, must(strconv.ParseInt(strings.TrimSpace(string(must(cmd.Output()))), 10, 64)))
	}
	until := func(wrapper ...string) time.Duration {
		return median(21, func() time.Duration {
			start, printed := clock(wrapper...)
			return printed.Sub(start)
		})
	}
	exit := median(5, func() time.Duration {
		_, printed := clock(gpuboard, "run", "--logdir", b.fresh(), "--")
		return time.Since(printed)
	})
	fmt.Printf("run exits %.2f s after its command\n", exit.Seconds())
	fmt.Printf("run starts its command %.1f ms later than that starts alone\n", 1000*(until(gpuboard, "run", "--logdir", b.fresh(), "--")-until()).Seconds())
}
