//go:build linux && cluster

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// Two agents play two nodes, each with two ranks on the same two GPUs.
func TestTorchrun(t *testing.T) {
	m := newMachine(t)
	m.env = append(m.env, "GLOO_SOCKET_IFNAME=lo", "OMP_NUM_THREADS=1")
	port := m.freePort()
	var agents []*exec.Cmd
	for node := range 2 {
		agents = append(agents, m.start(strings.Fields(fmt.Sprintf(
			"torchrun --nnodes=2 --nproc-per-node=2 --node-rank=%d --master-addr=127.0.0.1 --master-port=%s --local-addr=127.0.0.1 --no-python "+
				"%s run --logdir=logs --name=node%[1]d --interval=100ms -- python3 ddp.py logs", node, port, gpuboard))...))
	}
	for _, agent := range agents {
		must(t, agent.Wait())
	}
	all := logtest.Read(m.Path("logs"))
	if losses := all.Values["train/loss"]; losses[len(losses)-1] > losses[0]/10 {
		t.Errorf("the model did not learn: %v", losses)
	}
	for _, run := range []string{"gpu/node0", "gpu/node1"} {
		l := logtest.Read(m.Path("logs/" + run))
		// The other rank may take over for its last moments.
		own, other := l.Times["GPU_0/load"], logtest.Read(m.Path("logs/" + run + ".2")).Times["GPU_0/load"]
		if len(own) == 0 || len(other) > 0 && other[0].Before(own[len(own)-1]) {
			t.Fatalf("%s was not recorded once; the runs are %v", run, all.Runs)
		}
		logtest.Equal(t, run+" on the trainer's steps", l.Steps["by_step/load_mean"], all.Steps["train/loss"][1:])
		memory := l.Values["job/memory_gib"] // the last is 0 if the other rank is just exiting
		if !strings.Contains(l.Texts["gpuboard/devices"], "every rank") || len(memory) == 0 || memory[len(memory)/2] <= 0 {
			t.Errorf("%s: job/memory_gib is %v; %s", run, memory, l.Texts["gpuboard/devices"])
		}
	}
	if report := m.output(gpuboard, "report", "logs"); !strings.Contains(report, ": 2 runs with ") {
		t.Error(report)
	}
}

// startSlurm starts a one-node cluster of the test's own, on loopback.
func (m *machine) startSlurm() {
	if _, err := exec.LookPath("slurmd"); err != nil {
		m.Fatalf("install Debian's slurm-wlm: %v", err)
	}
	must(m, os.Chmod(m.Dir, 0o755))
	m.write("munge.key", strings.Repeat("a key for this test alone ", 4))
	m.start("munged", "--foreground", "--force", "--socket="+m.Path("munge.socket"), "--key-file="+m.Path("munge.key"),
		"--pid-file="+m.Path("munge.pid"), "--seed-file="+m.Path("munge.seed"))
	m.until("munge", func() bool { _, err := os.Stat(m.Path("munge.socket")); return err == nil })
	host, err := os.Hostname()
	must(m, err)
	host, _, _ = strings.Cut(host, ".")
	m.write("slurm.conf", strings.NewReplacer("HOST", host, "DIR", m.Dir, "PORT1", m.freePort(), "PORT2", m.freePort()).Replace(m.File("slurm.conf")))
	m.env = append(m.env, "SLURM_CONF="+m.Path("slurm.conf"))
	m.start("slurmctld", "-D")
	m.start("slurmd", "-D", "-N", "node")
	m.until("an idle node", func() bool {
		state, _ := m.command("sinfo", "--noheader", "--format=%T").Output()
		return string(state) == "idle\n"
	})
}

func TestSlurm(t *testing.T) {
	m := newMachine(t)
	m.startSlurm()
	submit := func(logdir, wrapper string) (job string) {
		must(t, os.Mkdir(m.Path(logdir), 0o777))
		job = m.output("sbatch", "--parsable", "--ntasks=2", "--wrap",
			fmt.Sprintf("srun %s %s run --logdir=%s --name=node --interval=100ms -- sh task.sh %[3]s", wrapper, gpuboard, logdir))
		t.Cleanup(func() {
			_ = m.command("scancel", job).Run()
			t.Log(m.File("slurm-" + job + ".out"))
		})
		m.until("both tasks, and a recording", func() bool {
			return strings.Count(m.File(logdir+"/said"), "ready") == 2 && len(logtest.Read(m.Path(logdir)).Values["GPU_0/load"]) > 5
		})
		return job
	}
	finish := func(job, logdir string) []string {
		m.write(logdir+"/end", "")
		m.until("the job's end", func() bool { return strings.Contains(m.output("scontrol", "show", "job", job), "JobState=COMPLETED") })
		return logtest.Read(m.Path(logdir)).Runs
	}

	job := submit("shared", "")
	logtest.Equal(t, "runs of ranks that share their GPUs", logtest.Read(m.Path("shared")).Runs, []string{"gpu/node"})
	m.output("scancel", "--signal=USR1", job)
	m.until("USR1 in both tasks", func() bool {
		said := m.File("shared/said")
		return strings.Contains(said, "USR1 0") && strings.Contains(said, "USR1 1")
	})
	if runs := finish(job, "shared"); !slices.Contains(runs, "gpu/node") || logtest.Read(m.Path("shared")).Texts["gpuboard/report"] == "" {
		t.Errorf("no closing report in %v", runs)
	}

	job = submit("bound", "sh bind.sh")
	logtest.Equal(t, "runs of ranks that are bound to a GPU each", finish(job, "bound"), []string{"gpu/node-rank0", "gpu/node-rank1"})
	rank1 := logtest.Read(m.Path("bound/gpu/node-rank1"))
	logtest.Equal(t, "the GPUs of rank 1", []float64{rank1.Last("GPU_0/load"), rank1.Last("GPU_1/load")}, []float64{-1, 97})
}
