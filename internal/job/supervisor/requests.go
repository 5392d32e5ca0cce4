package supervisor

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/job/launch"
	"github.com/gpuboard/gpuboard/internal/job/link"
	"github.com/gpuboard/gpuboard/internal/trainer/output"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
)

// The helper's requests. A new one takes a line here, its handler in server, and a
// method of [Conn]. A handler may block: neither signals nor the exit wait for one.
const (
	getJob     link.Method[none, *Job]                     = "job"
	startJob   link.Method[Start, *Job]                    = "start"
	getOutcome link.Method[none, frame.Outcome]            = "outcome"
	endJob     link.Method[time.Duration, none]            = "end"
	readStacks link.Method[pystack.Request, pystack.Reply] = "stacks"
	setMemo    link.Method[Memo, none]                     = "memo"
	delayExit  link.Method[time.Duration, none]            = "delay"
)

type none struct{}

// A Start is what a wait for GPUs adds to the command's start.
type Start struct {
	Env  []string // assignments, such as "CUDA_VISIBLE_DEVICES=GPU-1"
	GPUs string   // those that the wait chose, as --gpus takes them
}

// A Job is what the supervisor knows of a command that it has started.
type Job struct {
	Start
	Root     host.Root
	Began    time.Time
	Launcher int             // the PID of the supervisor's parent
	Streams  []output.Stream // as they were just before the start

	Deaths int    // of the job's earlier recorders
	Memo   Memo   // from the latest of those
	Crash  string // if set, why this recorder must not load the driver
}

// A Memo is what a recorder leaves for one that may have to take over.
type Memo struct {
	Name   string // of the run
	LogDir []byte // if the recorder chose it; a path need not be the UTF-8 that JSON takes
}

func (s *supervisor) server() link.Server {
	server := link.Server{}
	getJob.Handle(server, func(context.Context, none) (*Job, error) { return s.describe(), nil })
	startJob.Handle(server, func(ctx context.Context, start Start) (*Job, error) {
		if s.start(start); s.startErr != nil {
			<-ctx.Done() // the supervisor reports that itself, and exits
		}
		return s.describe(), s.startErr
	})
	getOutcome.Handle(server, func(ctx context.Context, _ none) (frame.Outcome, error) {
		select {
		case <-s.ended:
			return s.outcome, nil
		case <-ctx.Done():
			return frame.Outcome{}, ctx.Err()
		}
	})
	endJob.Handle(server, func(_ context.Context, grace time.Duration) (none, error) { return none{}, s.end(grace) })
	readStacks.Handle(server, func(_ context.Context, r pystack.Request) (pystack.Reply, error) { return s.readStacks(r) })
	setMemo.Handle(server, func(_ context.Context, memo Memo) (none, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.memo = memo
		return none{}, nil
	})
	delayExit.Handle(server, func(_ context.Context, limit time.Duration) (none, error) {
		s.exitDelay.Store(int64(limit))
		return none{}, nil
	})
	return server
}

// readStacks leaves out the processes of other ranks' commands until one of this
// command's has been read. The kernel may refuse those, and the reader takes a
// refusal at its first try to hold for every process.
func (s *supervisor) readStacks(request pystack.Request) (pystack.Reply, error) {
	job := s.describe()
	if job == nil {
		return pystack.Reply{}, errNotStarted
	}
	if !s.hasReadStacks.Load() {
		request.Identify = slices.DeleteFunc(request.Identify, func(pid int) bool { return !job.Root.Covers(pid) })
	}
	reply := s.stacks.Read(request)
	if len(reply.Stacks) > 0 {
		s.hasReadStacks.Store(true)
	}
	return reply, nil
}

// describe returns nil if the command has not been started.
func (s *supervisor) describe() *Job {
	if !isClosed(s.decided) || s.startErr != nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	job := s.job
	job.Deaths, job.Memo, job.Crash, job.Root.Helper = s.deaths, s.memo, s.crash, s.helper.PID()
	return &job
}

// A Conn is the helper's link to its supervisor. It is safe for concurrent use.
type Conn struct{ client *link.Client }

// Connect takes a program's arguments. In a helper it returns the link, and
// [Config.HelperArgs]. In any other process it returns nil, and the arguments as
// they are. Call it first, since it replaces [os.Stderr].
//
// A helper exits with its supervisor, and is not ended by signals that are meant
// for the job. To rule out the start, it exits with 124 or 125.
func Connect(args []string) (*Conn, []string) {
	if len(args) == 0 || args[0] != helperMark {
		return nil, args
	}
	launch.DiscardSignals()
	launch.AdoptOrphans() // or the supervisor would, and take those of an alert's command for the job's
	nameSelf()
	c := &Conn{link.NewClient(inheritStreams())}
	go func() {
		<-c.client.Closed()
		os.Exit(1)
	}()
	return c, args[1:]
}

// Job returns the job, or nil if the command's start waits for [Conn.Start].
func (c *Conn) Job(ctx context.Context) (*Job, error) { return getJob.Call(ctx, c.client, none{}) }

// Start starts the command.
func (c *Conn) Start(ctx context.Context, start Start) (*Job, error) {
	return startJob.Call(ctx, c.client, start)
}

// Wait waits for the job to end. The helper then has closeLimit to exit. Only one
// goroutine can wait at a time.
func (c *Conn) Wait(ctx context.Context) (frame.Outcome, error) {
	return getOutcome.Call(ctx, c.client, none{})
}

// DelayExit gives the helper up to the limit, from the job's end, in place of closeLimit.
func (c *Conn) DelayExit(ctx context.Context, limit time.Duration) error {
	_, err := delayExit.Call(ctx, c.client, limit)
	return err
}

// End has the supervisor send SIGTERM to the job's processes, and SIGKILL to those
// that outlast the grace period. It returns once that has begun.
func (c *Conn) End(ctx context.Context, grace time.Duration) error {
	_, err := endJob.Call(ctx, c.client, grace)
	return err
}

// ReadStacks has the supervisor read Python stacks, which most kernels allow only
// to an ancestor. It fails with [link.ErrBusy] while an earlier read is under way.
func (c *Conn) ReadStacks(ctx context.Context, request pystack.Request) (pystack.Reply, error) {
	return readStacks.Call(ctx, c.client, request)
}

// SetMemo leaves a memo, as [Job.Memo].
func (c *Conn) SetMemo(ctx context.Context, memo Memo) error {
	_, err := setMemo.Call(ctx, c.client, memo)
	return err
}
