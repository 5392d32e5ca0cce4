package supervisor

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gpuboard/gpuboard/internal/job/launch"
)

// helperMark is the helper's first argument. Unlike a variable in the environment,
// it cannot be inherited.
const helperMark = "__helper"

// crashOutputLimit is how long to wait for the rest of what a dead helper has printed.
const crashOutputLimit = 200 * time.Millisecond

var (
	// refusals are the statuses with which a helper rules out the start: for a
	// timeout, and for any other failure. No crash gives them.
	refusals = []int{124, 125}
	// crashPrefixes begin the lines in which Go's runtime gives the cause of a crash.
	crashPrefixes = []string{"SIG", "panic: ", "fatal error: ", "runtime: ", "runtime/cgo: "}
)

// A helperFailure is any end of the helper but status 0.
type helperFailure struct {
	status int
	signal syscall.Signal
	cause  string
}

func (f *helperFailure) Error() string { return f.cause }

func (f *helperFailure) isRefusal() bool { return slices.Contains(refusals, f.status) }

// runHelper starts a helper, and answers its requests until it ends.
func (s *supervisor) runHelper() *helperFailure {
	cmd := &exec.Cmd{Args: append([]string{"gpuboard", helperMark}, s.HelperArgs...)}
	s.mu.Lock() // so that whoever lists the job's processes knows the helper from its first moment
	helper, conn, output, err := spawnHelper(cmd)
	if err == nil {
		s.helper = helper
	}
	s.mu.Unlock()
	if err != nil {
		return &helperFailure{cause: "it could not be started: " + err.Error()}
	}
	defer conn.Close()
	defer output.Close()
	go s.server().Serve(conn)
	crash := make(chan string, 1)
	go func() { crash <- causeOfCrash(output) }()

	f := &helperFailure{status: helper.Wait(), signal: helper.KilledBy()}
	if f.status == 0 {
		return nil
	}
	if f.signal == syscall.SIGKILL && s.describe() != nil && s.oom.Kills() > int(s.helperOOMs.Load()) {
		s.helperOOMs.Add(1)
	}
	if f.signal != 0 {
		f.cause = "killed by " + launch.SignalName(f.signal)
		return f
	}
	select {
	case f.cause = <-crash:
	case <-time.After(crashOutputLimit):
	}
	f.cause = cmp.Or(f.cause, fmt.Sprintf("exit status %d", f.status))
	return f
}

// causeOfCrash reads to its end what the helper's runtime and libraries print. One
// line of that is enough for the job's log, where a stack dump would look like the job's.
func causeOfCrash(output io.Reader) (cause string) {
	for lines := bufio.NewScanner(output); cause == "" && lines.Scan(); {
		if slices.ContainsFunc(crashPrefixes, func(prefix string) bool { return strings.HasPrefix(lines.Text(), prefix) }) {
			cause = lines.Text()
		}
	}
	_, _ = io.Copy(io.Discard, output) // or the helper could block on a full pipe
	return cause
}
