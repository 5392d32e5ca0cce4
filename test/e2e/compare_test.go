//go:build linux && e2e

package e2e

import (
	"fmt"
	"io"
	"path/filepath"
	"testing"

	"github.com/creack/pty"

	"github.com/gpuboard/gpuboard/internal/testutil/testbed"
)

// onTerminal runs a command that must succeed, with a terminal for all its streams.
func (m *machine) onTerminal(argv ...string) {
	m.Helper()
	cmd := m.command(argv...)
	cmd.Stderr = nil
	screen, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 120})
	must(m, err)
	defer screen.Close()
	shown, _ := io.ReadAll(screen) // a terminal ends with an error
	if err := cmd.Wait(); err != nil {
		m.Fatalf("%s: %v\n%s", argv, err, shown)
	}
}

// Each trainer runs as it is, and then with data that loads in half the time.
// The loading is a sleep, so that the speed does not depend on the CPU.
func TestRealTrainersCompare(t *testing.T) {
	const tee, pipe = "2>&1 | tee $1.log", "2>&1 | cat"
	for _, c := range []struct{ name, source, tools, flags, script, output string }{
		{"tqdm on a terminal", "tqdm", "trainers", "", "with_bars.py tqdm", ""},
		{"tqdm through tee", "tqdm", "trainers", "", "with_bars.py tqdm", tee},
		{"rich through a pipe", "rich", "trainers", "", "with_bars.py rich", pipe},
		{"lines through tee", "text", "trainers", "", "with_bars.py text", tee},
		{"Transformers on a terminal", "tqdm", "trainers", "", "with_transformers.py", ""},
		{"Lightning's table", "csv", "trainers", "", "with_lightning.py", ""},
		{"Lightning's rich bar", "rich", "trainers", "", "with_lightning.py rich", ""},
		{"Lightning's tqdm bar", "tqdm", "trainers", "", "with_lightning.py tqdm", pipe},
		{"a pattern", "pattern", "trainers", `--step-pattern 'step (\d+)'`, "with_print.py", "> $1.log"},
		{"JSON Lines", "jsonl", "trainers", "--follow log.jsonl", "with_print.py", ""},
		{"event files", "events", "tensorboard", "", "with_events.py $1", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newMachine(t)
			python := filepath.Join(testbed.Tool(t, c.tools), "python3")
			train := fmt.Sprintf(`DELAY=$2 STEPS=400 "$0" run --logdir $1 %s -- "$3" trainers/%s %s`, c.flags, c.script, c.output)
			for logdir, delay := range delays {
				m.onTerminal("bash", "-o", "pipefail", "-c", train, gpuboard, logdir, fmt.Sprint(delay), python)
			}
			m.wantVerdict(c.source)
		})
	}
}
