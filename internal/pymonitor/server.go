// Package pymonitor is the child process behind the Python class gpuboard.GpuMonitor.
//
// One child serves all monitors of a Python process, which starts and stops them over a
// socket. Steps and phases go another way: see package declared. The child ends, with its
// files complete, when the socket closes or the program ends.
package pymonitor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/job/link"
	"github.com/gpuboard/gpuboard/internal/sidecar"
)

// The requests of python/gpuboard/_child.py.
const (
	sayHello     link.Method[int, welcome]          = "hello" // with the program's PID
	startMonitor link.Method[startRequest, int]     = "start" // the reply is the monitor's ID
	stopMonitor  link.Method[stopRequest, struct{}] = "stop"
)

type welcome struct {
	// NeedsPtracer asks the program to let this process read it. That replaces any
	// earlier permission, so it is not asked where MPI has already given one to all.
	NeedsPtracer bool
}

type startRequest struct {
	LogDir          []byte // a path need not be the UTF-8 that JSON takes
	IntervalSeconds float64
	Buffer          string // the path of a [declared.Buffer]
}

type stopRequest struct {
	ID       int
	ExitCode *int // if sys.exit has ended the with block
}

// A Server serves one program.
type Server struct {
	// Options returns those of a new recording, with a Source of its own.
	Options func() (sidecar.Options, error)
	Logger  *slog.Logger

	program    host.Process
	isUnderRun bool

	mu       sync.Mutex
	monitors map[int]*monitor // nil once the program has ended
	lastID   int
}

// Serve answers the parent process on conn, and returns when all that it started is on disk.
func (s *Server) Serve(conn io.ReadWriter) {
	s.program, _ = host.Find(os.Getppid())
	s.isUnderRun, s.monitors = isUnderRun(s.program.PID), map[int]*monitor{}
	exit := watchExit(s.program.PID)

	requests := link.Server{}
	sayHello.Handle(requests, s.hello)
	startMonitor.Handle(requests, s.start)
	stopMonitor.Handle(requests, s.stop)
	// A fork by C code keeps the socket open, and an exec closes it while the process lives on.
	ctx, ended := context.WithCancel(s.program.Context(context.Background()))
	go func() {
		defer ended()
		requests.Serve(conn)
	}()
	<-ctx.Done()

	outcome := exit.outcome()
	s.mu.Lock()
	defer s.mu.Unlock()
	var stopping sync.WaitGroup
	for _, m := range s.monitors {
		stopping.Go(func() { m.stop(outcome) })
	}
	s.monitors = nil
	stopping.Wait()
}

func (s *Server) hello(_ context.Context, pid int) (welcome, error) {
	if pid != s.program.PID {
		return welcome{}, errors.New("the gpuboard command is a wrapper, and must be the binary itself")
	}
	o, err := s.Options()
	return welcome{NeedsPtracer: !s.isUnderRun && o.Stacks != sidecar.StacksOff && !yamaAdmits(pid)}, err
}

func (s *Server) start(_ context.Context, r startRequest) (id int, err error) {
	o, err := s.Options()
	if err != nil {
		return 0, err
	}
	o.LogDir, o.Interval = string(r.LogDir), time.Duration(r.IntervalSeconds*float64(time.Second))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.monitors == nil {
		return 0, errors.New("the program has ended")
	}
	m, err := s.newMonitor(o, r.Buffer)
	if err != nil {
		return 0, err
	}
	s.lastID++
	s.monitors[s.lastID] = m
	return s.lastID, nil
}

func (s *Server) stop(_ context.Context, r stopRequest) (struct{}, error) {
	s.mu.Lock()
	m := s.monitors[r.ID]
	s.mu.Unlock()
	if m == nil {
		return struct{}{}, fmt.Errorf("there is no monitor %d", r.ID)
	}
	var outcome frame.Outcome
	if r.ExitCode != nil {
		outcome.Exited, outcome.ExitCode = true, *r.ExitCode
	}
	m.stop(outcome)
	s.mu.Lock() // only now, so that Serve waits for it if the program ends meanwhile
	defer s.mu.Unlock()
	delete(s.monitors, r.ID)
	return struct{}{}, nil
}
