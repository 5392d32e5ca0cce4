//go:build linux && cluster

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

func TestCausesUnderTorchrun(t *testing.T) {
	m, bin := newTrainingMachine(t, 3)
	m.output(gpuboard, "run", "--logdir", "logs", "--",
		bin+"/torchrun", "--nproc-per-node=3", "--master-addr=127.0.0.1", "--master-port="+m.freePort(), "stacks/slow_torch.py")
	m.checkCauses("stacks/slow_torch.py")
}

func TestAHungRankIsNamedUnderTorchrun(t *testing.T) {
	m, bin := newTrainingMachine(t, 3)
	must(t, m.Script.Add("* busy 0")) // as of a GPU that spins
	const script = "stacks/blocks.py"
	run := m.command(gpuboard, "run", "--logdir=logs", "--hang-after=10s", "--kill-hung", "--on-alert=cat > alert; date +%s.%N > alerted", `--step-pattern=step (\d+)`, "--",
		bin+"/torchrun", "--nproc-per-node=3", "--master-addr=127.0.0.1", "--master-port="+m.freePort(), script)
	output, err := os.Create(m.Path("train.log"))
	must(t, err)
	defer output.Close()
	if run.Stdout = output; run.Run() == nil {
		t.Error("the hung job's status is 0")
	}
	want := fmt.Sprintf("rank 1 is at %s:%d in read_shard; ranks 0 and 2 wait in all_reduce", script, m.lineOf(script, "blocks"))
	if alert := m.File("alert"); !strings.Contains(alert, want) || !strings.Contains(alert, "GPUs 0, 2 spun while GPU 1 stood idle") {
		t.Errorf("the alert is %s", alert)
	}
	var blocked, alerted float64
	_, err = fmt.Sscan(m.File("blocked")+" "+m.File("alerted"), &blocked, &alerted)
	must(t, err)
	t.Logf("the alert came %.1f s after the rank blocked", alerted-blocked)
	if stacks := logtest.Read(m.Path("logs")).Texts["gpuboard/stacks"]; !strings.Contains(stacks, "Ranks 0, 2") {
		t.Errorf("the stacks are %s", stacks)
	}
	if report := m.output(gpuboard, "report", "logs"); !strings.Contains(report, "Killed as hung") {
		t.Error(report)
	}
}
