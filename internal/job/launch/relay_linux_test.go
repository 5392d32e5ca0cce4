package launch

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// The tests of cmd/gpuboard send real signals in every way.

func TestAnyShellOrNoneCanBeAWitness(t *testing.T) {
	defer func(usual string) { witnessShell = usual }(witnessShell)
	for _, sig := range passed {
		if signal.Ignored(sig) { // as under nohup; a shell cannot trap it then, so the relay catches it first
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
	for _, shell := range []string{"sh", "dash", "bash", "busybox", "none"} {
		t.Run(shell, func(t *testing.T) {
			var err error
			if witnessShell, err = exec.LookPath(shell); err != nil && (shell != "none" || !canBeAWitness) {
				t.Skip(err)
			}
			w := startWitness([]string{"echo", "$(exit)"}, false)
			defer w.dismiss()
			w.catchUp()
			for _, sig := range passed {
				a := arrival{signal: sig, at: time.Now()}
				w.Signal(sig)
				w.catchUp()
				logtest.Equal(t, SignalName(sig)+" was seen, and again", []bool{w.saw(a, a.at.Add(time.Minute)), w.saw(a, a.at)}, []bool{true, false})
			}
			logtest.Must(t, w.questions.Close())
			logtest.Equal(t, "the signal that ended it without its input", w.KilledBy(), 0)
		})
	}
}

func TestTheTwoSignalsOfTimeoutAreOne(t *testing.T) {
	r := &relay{arrivals: make(chan arrival, 3), inside: startWitness(nil, true)}
	defer r.dismiss()
	defer close(r.arrivals)
	r.inside.catchUp()
	command, err := Spawn(exec.Command("sleep", "1000"))
	logtest.Must(t, err)
	r.passOnTo(command)
	now := time.Now()
	r.inside.Signal(syscall.SIGTERM)
	r.arrivals <- arrival{signal: syscall.SIGTERM, at: now}
	r.arrivals <- arrival{signal: syscall.SIGTERM, at: now.Add(time.Millisecond)}
	r.arrivals <- arrival{signal: syscall.SIGVTALRM, at: now}
	logtest.Equal(t, "the first that was passed on", command.KilledBy(), syscall.SIGVTALRM)
}
