//go:build linux && e2e

package e2e

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/internal/testutil/standin"
	"github.com/gpuboard/gpuboard/internal/testutil/testbed"
)

// The jobs mostly sleep, so more of them run at once than other tests do.
const jobsAtOnce = 8

var jobPattern = regexp.MustCompile(`(?m)^def ((?:alive|hung)_\w+).*\n(?:    r"""(.*)""")?`)

func TestHangs(t *testing.T) {
	jobs, err := os.ReadFile("testdata/hangs/jobs.py")
	must(t, err)
	var running sync.WaitGroup
	slots := make(chan struct{}, jobsAtOnce)
	for _, job := range jobPattern.FindAllStringSubmatch(string(jobs), -1) {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			t.Run(job[1], func(t *testing.T) { newNode(t).check(job[1], job[2]) })
		})
	}
	running.Wait()
}

func TestHangsOnTwoNodes(t *testing.T) {
	logdir, nodes := t.TempDir(), []*node{newNode(t), newNode(t)}
	must(t, os.WriteFile(filepath.Join(logdir, "config.yaml"), nil, 0o600)) // as a trainer leaves
	var runs []*exec.Cmd
	for rank, n := range nodes {
		n.env = append(n.env, fmt.Sprint("RANK=", rank), "WORLD_SIZE=2", "MASTER_PORT=29500")
		runs = append(runs, n.launch("on_two_nodes", "--logdir", logdir, "--name", fmt.Sprint("node", rank)))
	}
	nodes[0].until("the end of the evaluation", func() bool { _, err := os.Stat(nodes[0].Path("evaluated")); return err == nil })
	nodes[1].wantAlert(`^stall [^\n]*\n$`)
	for rank, n := range nodes {
		logtest.Equal(t, "status", n.wait(runs[rank]), 143)
		n.wantAlert("hung The job is hung")
	}
	want := regexp.MustCompile(`rank 0 on gpu/node0\S* is at rig.py:\d+ in block; rank 1 on gpu/node1\S* waits`)
	if report := nodes[0].output(gpuboard, "report", "--json", logdir); !want.MatchString(report) {
		t.Error(report)
	}
}

// A node is a machine that runs one of the jobs, with what those need from outside.
type node struct{ *machine }

func newNode(t *testing.T) *node {
	dir := t.TempDir()
	script, err := standin.NewScript(dir, "* gpm 0", "* load 0", "* power 72", "* busy 0", "* used 512")
	must(t, err)
	must(t, os.CopyFS(dir, os.DirFS("testdata/hangs")))
	n := &node{&machine{Machine: testbed.Machine{T: t, Dir: dir, Script: script}}}
	n.env = append(kit.Env(script), "GPUBOARD_STATE_DIR="+n.Path("state"), "HOME="+dir, "OMP_NUM_THREADS=1", fmt.Sprint("NEIGHBOUR=", os.Getpid()))
	socket := "gpuboard-" + rand.Text() // abstract, since a path here may be too long
	n.serve("unix", "@"+socket)
	n.env = append(n.env, "SOCKET="+socket, fmt.Sprint("PORT=", n.serve("tcp", "127.0.0.1:0").(*net.TCPAddr).Port))
	n.slowDisk()
	return n
}

// serve sends 2 KB a second to a client that asks for a download, and nothing to any other. They take turns.
func (n *node) serve(network, address string) net.Addr {
	l, err := net.Listen(network, address)
	must(n, err)
	n.Cleanup(func() { l.Close() })
	go func() {
		for {
			c, err := l.Accept()
			if err != nil {
				return
			}
			service, err := bufio.NewReader(c).ReadString('\n')
			for ; service == "download\n" && err == nil; time.Sleep(time.Second / 2) {
				_, err = c.Write(make([]byte, 1024))
			}
			_, _ = io.Copy(io.Discard, c)
			c.Close()
		}
	}()
	return l.Addr()
}

// slowDisk makes a file that takes 32 KB a second.
func (n *node) slowDisk() {
	must(n, syscall.Mkfifo(n.Path("slow_disk"), 0o600))
	f, err := os.OpenFile(n.Path("slow_disk"), os.O_RDWR, 0)
	must(n, err)
	n.Cleanup(func() { f.Close() })
	go func() {
		for ; err == nil; time.Sleep(time.Second / 2) {
			_, err = f.Read(make([]byte, 16<<10))
		}
	}()
}

func (n *node) launch(job string, flags ...string) *exec.Cmd {
	python := filepath.Join(testbed.Tool(n, "trainers"), "python")
	cmd := n.command(slices.Concat(
		[]string{gpuboard, "run", "--hang-after=8s", "--kill-hung", `--on-alert=echo "$GPUBOARD_ALERT_KIND $GPUBOARD_ALERT_MESSAGE" >> alerts`},
		flags, []string{"--", python, "jobs.py", job},
	)...)
	_, err := cmd.StdinPipe() // a person who never types
	must(n, err)
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, time.Second
	n.Start(cmd)
	return cmd
}

// wait returns the exit status, which is -1 for a job that was still running after minutes.
func (n *node) wait(cmd *exec.Cmd) int {
	defer time.AfterFunc(150*time.Second, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }).Stop()
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode()
}

func (n *node) wantAlert(pattern string) {
	n.Helper()
	if alerts := n.File("alerts"); !regexp.MustCompile(pattern).MatchString(alerts) {
		n.Errorf("the alerts are %q, want %s", alerts, pattern)
	}
}

func (n *node) check(job, alert string) {
	isHung := strings.HasPrefix(job, "hung_")
	status := n.wait(n.launch(job, "--logdir=logs"))
	n.Log(n.File("alerts"))
	isTold := regexp.MustCompile(`(?m)^hung `).MatchString(n.File("alerts"))
	report := n.command(gpuboard, "report", "--fail-on=hung", "logs")
	report.Stderr = nil
	said, _ := report.CombinedOutput() // it also fails a run that is too short to judge
	fails := strings.Contains(string(said), "the report has hung") && report.ProcessState.ExitCode() == 3
	logtest.Equal(n, "status, alert and --fail-on", []any{status, isTold, fails}, []any{map[bool]int{true: 143}[isHung], isHung, isHung})
	if alert == "" {
		alert = "^$"
	}
	n.wantAlert(alert)
	if events := logtest.Read(n.Path("logs")).Events; strings.Contains(fmt.Sprint(events), "moved again") {
		n.Errorf("the events are %v", events)
	}
}
