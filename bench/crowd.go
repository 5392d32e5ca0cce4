//go:build linux

package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/gpuboard/gpuboard/internal/plain"
)

// crowdSize is how many processes a crowd has, and how many threads and connections.
const crowdSize = 4000

// crowd measures "run" on the machine as it is, and then beside a crowd that has nothing to do with the job.
func (b bench) crowd() {
	rows := [][]string{{"", "beside", "CPU ms to warm up", "then ms/s", "PSS MiB"}}
	rows = append(rows, b.smallJobs("nothing")...)

	crowd := exec.Command("python3", "bench/crowd.py", "crowd", strconv.Itoa(crowdSize))
	crowd.Stderr, crowd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Setsid: true}
	stay, ready := must(crowd.StdinPipe()), must(crowd.StdoutPipe())
	check(crowd.Start())
	must(bufio.NewReader(ready).ReadString('\n'))
	rows = append(rows, b.smallJobs("a crowd")...)
	check(stay.Close())
	check(crowd.Wait())

	fmt.Print(plain.Table(rows))
	fmt.Printf("The crowd is %d sleeping processes, and as many threads and idle connections.\n", crowdSize)
}

// smallJobs returns a row for each of two jobs, which run at once and print to a file.
func (b bench) smallJobs(beside string) (rows [][]string) {
	jobs := []struct{ name, gpus string }{{"training", healthyGPUs}, {"standstill", "* load 0\n* sm 0\n* frozen 1"}}
	var all []*watcher
	for _, job := range jobs {
		dir := b.fresh()
		log := must(os.Create(filepath.Join(dir, "train.log")))
		defer log.Close()
		cmd := b.onDriver(job.gpus, b.ownCopy(), "run", "--logdir", dir, "--", "python3", "bench/crowd.py", job.name)
		cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
		check(cmd.Start())
		defer func() {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
			_ = cmd.Wait() // it was killed
		}()
		all = append(all, &watcher{cmd: cmd})
	}
	time.Sleep(*warmUp)
	for _, w := range all {
		w.cpu = w.cpuTime()
	}
	time.Sleep(*window)
	for i, w := range all {
		perSecond := 1000 * (w.cpuTime() - w.cpu).Seconds() / window.Seconds()
		rows = append(rows, []string{jobs[i].name, beside, fmt.Sprint(w.cpu.Milliseconds()), fmt.Sprintf("%.2f", perSecond), fmt.Sprintf("%.1f", w.pss())})
	}
	return rows
}
