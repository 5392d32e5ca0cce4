//go:build linux && cgo

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/internal/testutil/standin"
	"github.com/gpuboard/gpuboard/internal/testutil/testbed"
)

// These tests exercise the plumbing, on the stand-in driver and a stand-in for PyTorch.
// The jobs are too short for their verdicts to mean anything.

var (
	kit      standin.Kit
	gpuboard string
)

func TestMain(m *testing.M) {
	if os.Getenv("GPUCHECK_TEST_MAIN") != "" { // the driver is found through the environment at the start
		main()
		return
	}
	var remove func()
	kit, gpuboard, remove = testbed.Build()
	defer remove()
	m.Run()
}

func gpucheck(m testbed.Machine, args ...string) (output string, passed bool) {
	packages, err := filepath.Abs("testdata/site-packages")
	logtest.Must(m, err)
	cmd := exec.Command(os.Args[0], append([]string{"-out", m.Path("out"), "-gpuboard", gpuboard, "-scale", "0.01"}, args...)...)
	cmd.Env = append(kit.Env(m.Script), "GPUCHECK_TEST_MAIN=1", "PYTHONPATH="+packages, "HOME="+os.Getenv("HOME"),
		"GPUBOARD_STATE_DIR="+m.Path("state"), "GORACE=atexit_sleep_ms=0")
	out, err := cmd.CombinedOutput()
	return string(out), err == nil
}

func TestEveryJobRunsAndIsJudged(t *testing.T) {
	m := testbed.New(t)
	output, passed := gpucheck(m)
	if passed || !strings.Contains(output, m.File("out/summary.txt")) || !strings.HasPrefix(m.File("out/summary.txt"), "STAND-IN DRIVER") {
		t.Errorf("passed: %v; want a failure, and a labelled table that is saved too:\n%s", passed, output)
	}
	for name, figures := range map[string]string{
		"readings-idle": "0 differences", "readings-busy": "difference", "lines-healthy": "line", "lines-after-sync": `% true`,
		"lines-hidden-work": `% true`, "lines-slow-loader": `% true`, "spin": "s of spin", "hang": "it (ran|trained)",
		"tiny-model": "findings:", "fp32": "findings:", "bf16": "% working", "speed": "ms a step",
	} {
		if !regexp.MustCompile(`(?m)^` + name + ` +(held|FAILED|UNTRIED) .*` + figures).MatchString(output) {
			t.Errorf("no row for %s with %q:\n%s", name, figures, output)
		}
	}
	if recordings, _ := filepath.Glob(m.Path("out/*/gpu/*")); len(recordings) != 9+turns {
		t.Errorf("it left these recordings: %v", recordings)
	}
}

func TestItNeverPassesBySkipping(t *testing.T) {
	for want, tt := range map[string]struct {
		script, args []string
		passes       bool
	}{
		"gpucheck: no GPU":            {script: []string{"* driver !9"}},
		"UNTRIED .* no PyTorch":       {args: []string{"-python", "false", "-only", "idle|spin"}},
		"no check matches":            {args: []string{"-only", "typo"}},
		"cannot run gpuboard":         {args: []string{"-gpuboard", "/no/such/file"}},
		"readings-idle +held +NVML a": {args: []string{"-python", "false", "-only", "idle"}, passes: true},
	} {
		t.Run(want, func(t *testing.T) {
			output, passed := gpucheck(testbed.New(t, tt.script...), tt.args...)
			if passed != tt.passes || !regexp.MustCompile(want).MatchString(output) {
				t.Errorf("passed: %v\n%s", passed, output)
			}
		})
	}
}
