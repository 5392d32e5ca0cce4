package pymonitor

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/job/ranks"
	"github.com/gpuboard/gpuboard/internal/sidecar"
	"github.com/gpuboard/gpuboard/internal/trainer/declared"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
)

// foundWithin is how long another process takes to find a monitor that it records for.
const foundWithin = 3 * sidecar.SearchPeriod

// A monitor is a GpuMonitor that has been started.
type monitor struct {
	stopping sync.Once
	outcome  frame.Outcome // set before cancel is called
	cancel   context.CancelFunc
	done     chan struct{}
}

// stop returns once the recording is closed. The outcome of the first call counts.
func (m *monitor) stop(outcome frame.Outcome) {
	m.stopping.Do(func() {
		m.outcome = outcome
		m.cancel()
	})
	<-m.done
}

// newMonitor starts one. It waits neither for the driver nor for the logdir.
func (s *Server) newMonitor(o sidecar.Options, bufferPath string) (*monitor, error) {
	recorder, err := sidecar.New(o)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(bufferPath, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	own := &sidecar.Monitor{Monitor: declared.Monitor{Program: s.program.PID, Rank: rankNumber()}, Buffer: declared.Buffer{File: file}}
	if !s.isUnderRun {
		own.LogDir = o.LogDir
	}
	ctx, cancel := context.WithCancel(context.Background())
	m := &monitor{cancel: cancel, done: make(chan struct{})}
	job := sidecar.Job{
		Root: host.Root{PID: s.program.PID, Helper: os.Getpid()}, Monitor: own, ReadStacks: s.newStackReader(),
		Outcome: func() frame.Outcome { return m.outcome },
	}
	go func() {
		defer close(m.done)
		defer file.Close()
		s.record(ctx, recorder, job)
		go o.Source.Close() // a driver can hang
	}()
	return m, nil
}

// record returns once ctx has ended, and whoever records for the monitor has all that it declared.
func (s *Server) record(ctx context.Context, recorder *sidecar.Sidecar, job sidecar.Job) {
	began := time.Now()
	withdraw, err := declared.Announce(job.Monitor.Monitor, job.Monitor.Buffer)
	defer withdraw()
	if s.isUnderRun {
		if err != nil {
			s.Logger.Warn(fmt.Sprintf(`"gpuboard run" cannot be told of this program's steps and phases: %v`, err))
		}
		<-ctx.Done()
	} else {
		result, awaitAlerts := recorder.Record(ctx, job)
		defer awaitAlerts()
		if result != nil {
			if result.Err != nil {
				s.Logger.Warn(fmt.Sprintf("the recording is incomplete: %v", result.Err))
			}
			return
		}
	}
	awaitRun(job.Monitor.Buffer, began.Add(foundWithin))
}

// awaitRun waits until a recorder has found the monitor, or the time is up.
func awaitRun(b declared.Buffer, deadline time.Time) {
	for len(b.Runs()) == 0 && time.Now().Before(deadline) {
		time.Sleep(20 * time.Millisecond)
	}
}

// rankNumber also knows the ranks that Lightning and torch.multiprocessing start.
func rankNumber() int {
	if rank, ok := ranks.FromEnv(os.Getenv, 0); ok {
		return rank.Number
	}
	number, _ := strconv.Atoi(cmp.Or(os.Getenv("RANK"), os.Getenv("LOCAL_RANK")))
	return max(number, 0)
}

// newStackReader leaves out other ranks until the program itself has been read. Yama
// refuses those, and a Reader takes a refusal at its first try to hold for every process.
func (s *Server) newStackReader() pystack.ReadFunc {
	var (
		reader  pystack.Reader
		hasRead atomic.Bool
	)
	return func(_ context.Context, request pystack.Request) (pystack.Reply, error) {
		if !hasRead.Load() {
			request.Identify = slices.DeleteFunc(slices.Clone(request.Identify), func(pid int) bool { return pid != s.program.PID })
		}
		reply := reader.Read(request)
		if len(reply.Stacks) > 0 {
			hasRead.Store(true)
		}
		for _, note := range reply.Notes { // a monitor prints only warnings, and no flag can be given to it
			s.Logger.Warn(strings.Replace(note, "--stacks off", "GPUBOARD_STACKS=off", 1))
		}
		return reply, nil
	}
}
