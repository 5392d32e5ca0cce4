//go:build linux && cluster

package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/gpuboard/gpuboard/internal/frame"
)

func TestFailuresUnderTorchrun(t *testing.T) {
	const script = "why/dies.py"
	for name, c := range map[string]struct {
		how, env         string
		cause, exception string
		hasLine          bool
	}{
		"exception":    {how: "exception", cause: frame.CauseException, exception: "PermissionError", hasLine: true},
		"worker":       {how: "worker", cause: frame.CauseDataWorker, exception: "RuntimeError"},
		"segfault":     {how: "segfault", cause: frame.CauseCrash},
		"faulthandler": {how: "segfault", env: "1", cause: frame.CauseCrash, hasLine: true},
		"interrupt":    {how: "interrupt", cause: frame.CauseInterrupted},
	} {
		t.Run(name, func(t *testing.T) {
			m, bin := newTrainingMachine(t, 3)
			// The ranks meet in files, since PyTorch's TCP store listens on every interface.
			m.env = append(m.env, "TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1", "PYTHONFAULTHANDLER="+c.env)
			run := m.command(gpuboard, "run", "--logdir=logs", "--", bin+"/torchrun", "--nproc-per-node=3", "--local-addr=127.0.0.1",
				"--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--rdzv-endpoint="+m.Path("agents"), script, c.how)
			output, err := os.Create(m.Path("train.log"))
			must(t, err)
			defer output.Close()
			run.Stdout, run.Stderr, run.SysProcAttr = output, output, &syscall.SysProcAttr{Setsid: true}
			m.Start(run)
			if c.how == "interrupt" {
				m.until("training", func() bool { _, err := os.Stat(m.Path("ready")); return err == nil })
				must(t, syscall.Kill(-run.Process.Pid, syscall.SIGINT))
			}
			if run.Wait() == nil {
				t.Error("the status is 0")
			}

			type outcome struct{ Failure *frame.Failure }
			var report struct{ Jobs []struct{ Outcome outcome } }
			var why outcome
			must(t, json.Unmarshal([]byte(m.output(gpuboard, "report", "--json", "logs")), &report))
			must(t, json.Unmarshal([]byte(m.output(gpuboard, "why", "--json", "train.log")), &why))
			for command, f := range map[string]*frame.Failure{"report": report.Jobs[0].Outcome.Failure, "why": why.Failure} {
				text, _ := json.Marshal(f)
				t.Logf("%s: %s", command, text)
				switch {
				case f == nil || f.Cause != c.cause || c.exception != "" && f.Exception != c.exception:
					t.Errorf("%s has another cause:\n%s", command, m.File("train.log"))
				case c.how != "interrupt" && (f.Rank == nil || *f.Rank != 1):
					t.Errorf("%s has another rank:\n%s", command, m.File("train.log"))
				case c.hasLine && (!strings.HasSuffix(f.File, script) || f.Line != m.lineOf(script, c.how)):
					t.Errorf("%s has another line", command)
				}
			}
		})
	}
}

func TestTheWorkerThatFilledTheHostIsNamed(t *testing.T) {
	m, bin := newTrainingMachine(t, 1)
	m.output("sh", "-c", `"$0" run --logdir=logs --interval=200ms --detail-every=2 -- "$1" why/hoards.py 2>&1 | tee train.log`, gpuboard, bin+"/python")
	if report := m.output(gpuboard, "report", "--json", "logs"); !strings.Contains(report, `"holder": "workers"`) {
		t.Errorf("%s\n%s", m.File("train.log"), report)
	}
	t.Log(m.output(gpuboard, "report", "logs"))
}
