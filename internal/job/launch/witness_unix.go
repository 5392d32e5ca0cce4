//go:build unix

package launch

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const (
	// witnessMemory is how long a sighting counts, for a sender that goes from one
	// process to the next and comes to gpuboard last.
	witnessMemory = time.Second
	// witnessTimeout is how long a witness may take to answer, on a machine that is short of CPU.
	witnessTimeout = time.Second

	// witnessScript prints the number of each signal, and answers each line with a 0.
	// A signal makes "read" fail as the end of the input does, which "woken" tells apart.
	witnessScript = `trap "" TTIN TTOU
for n in $SIGNALS; do command trap "echo $n; woken=1" $n; done
while woken=; do if read -r line; then echo 0; elif [ -z "$woken" ]; then exit; fi; done`
)

var witnessShell = "/bin/sh"

// A witness is a process that stands in for the command, since nothing tells which
// signals another process has got. It is a shell where there is one, so that a search
// for gpuboard's binary misses it as it misses the command. It has the command among its
// arguments, so that "pkill -f train.py" hits it as it hits the command.
//
// A nil witness is one that could not be started.
type witness struct {
	*Child
	questions *os.File
	news      chan struct{} // has a value if the fields below have changed

	mu         sync.Mutex
	sightings  []arrival // that have not been matched yet
	unanswered int
}

// witnessPrograms returns those that can be a witness, the best first.
func witnessPrograms() []*exec.Cmd {
	signals := ""
	for _, sig := range passed {
		signals += fmt.Sprintf("%d ", sig)
	}
	programs := []*exec.Cmd{{
		Path: witnessShell, Args: []string{"sh", "-c", `eval "$SCRIPT"`, "signal-witness"},
		Env: []string{"SCRIPT=" + witnessScript, "SIGNALS=" + signals},
	}}
	if canBeAWitness {
		programs = append(programs, &exec.Cmd{Path: "/proc/self/exe", Args: []string{"signal-witness"}, Env: []string{"GPUBOARD_SIGNAL_WITNESS=1"}})
	}
	return programs
}

// startWitness starts one in gpuboard's process group, or else in one of its own.
func startWitness(command []string, inGroup bool) *witness {
	input, questions, err := os.Pipe()
	if err != nil {
		return nil
	}
	defer input.Close()
	answers, output, err := os.Pipe()
	if err != nil {
		questions.Close()
		return nil
	}
	defer output.Close()
	w := &witness{questions: questions, news: make(chan struct{}, 1)}
	for _, cmd := range witnessPrograms() {
		cmd.Args, cmd.Dir, cmd.Stdin, cmd.Stdout = append(cmd.Args, command...), "/", input, output
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: !inGroup}
		withBlocked(nil, func() { w.Child, err = Spawn(cmd) })
		if err == nil {
			break
		}
	}
	if err != nil {
		questions.Close()
		answers.Close()
		return nil
	}
	go w.listen(answers)
	return w
}

func (w *witness) listen(answers *os.File) {
	defer answers.Close()
	for lines := bufio.NewScanner(answers); lines.Scan(); {
		number, _ := strconv.Atoi(lines.Text())
		w.mu.Lock()
		if number == 0 {
			w.unanswered--
		} else {
			const maxSightings = 256
			w.sightings = append(w.sightings[max(len(w.sightings)-maxSightings, 0):], arrival{signal: syscall.Signal(number), at: time.Now()})
		}
		w.mu.Unlock()
		notify(w.news)
	}
}

func (w *witness) isAlive() bool {
	if w == nil {
		return false
	}
	select {
	case <-w.Done():
		return false
	default:
		return true
	}
}

// saw reports whether the witness gets the same signal by a deadline. Each sighting counts once.
func (w *witness) saw(a arrival, deadline time.Time) bool {
	return w.await(deadline, func() bool {
		i := slices.IndexFunc(w.sightings, func(s arrival) bool { return s.signal == a.signal && a.at.Sub(s.at) < witnessMemory })
		if i >= 0 {
			w.sightings = slices.Delete(w.sightings, i, i+1)
		}
		return i >= 0
	})
}

// catchUp waits until the witness has told of every signal that it has been sent so far.
func (w *witness) catchUp() {
	if !w.isAlive() {
		return
	}
	w.mu.Lock()
	w.unanswered++
	w.mu.Unlock()
	_, _ = w.questions.WriteString("\n") // it fails only for a witness that has ended
	w.await(time.Now().Add(witnessTimeout), func() bool { return w.unanswered == 0 })
}

// await calls isDone, under the lock, until that is true or the deadline has passed.
func (w *witness) await(deadline time.Time, isDone func() bool) bool {
	for timeout, isLast := time.After(time.Until(deadline)), false; ; {
		w.mu.Lock()
		done := isDone()
		w.mu.Unlock()
		if done || isLast {
			return done
		}
		select {
		case <-w.news:
		case <-w.Done():
			isLast = true
		case <-timeout:
			isLast = true
		}
	}
}

// dismiss ends the witness and waits for it, so that it leaves no zombie to a
// container's first process.
func (w *witness) dismiss() {
	if w.isAlive() {
		w.Signal(syscall.SIGKILL)
		w.await(time.Now().Add(witnessTimeout), func() bool { return false })
	}
}
