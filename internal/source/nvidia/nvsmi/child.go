package nvsmi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/source/nvidia"
)

const (
	// A child has baseDeadline, and what its machine is known to need. Each one
	// that is killed doubles the former, in case the machine has become slow.
	baseDeadline = 5 * time.Second
	maxDoublings = 3
	slowFactor   = 2 // times as long as the last child that answered
	maxAllowance = time.Minute

	maxOutput = 1 << 20
)

// A child runs nvidia-smi, one at a time.
type child struct {
	reaped    chan struct{} // closed when the last one is gone
	progress  *gpu.Progress // of the reading under way; may be nil
	doublings int
	answered  bool
	took      time.Duration // by the last one that answered
}

// allowance returns the time that a launch may need beyond the usual. Without
// persistence mode, every launch sets up the GPUs that no process holds.
func (c *child) allowance() time.Duration {
	if !c.answered {
		return nvidia.AttachTime(os.DirFS("/"))
	}
	return min(slowFactor*c.took, maxAllowance)
}

// run returns both output streams, since errors come on either, and the exit
// status. Its deadline does not rest on the child's end: one that is stuck in
// the driver survives SIGKILL.
func (c *child) run(ctx context.Context, path string, args ...string) (output string, status int, err error) {
	began, allowance := time.Now(), c.allowance()
	c.progress.Advance(allowance)
	late := &nvidia.Error{Code: nvidia.Timeout, Text: "nvidia-smi: no answer in time"}
	ctx, cancel := context.WithTimeoutCause(ctx, baseDeadline<<c.doublings+allowance, late)
	defer cancel()
	if c.reaped != nil {
		select {
		case <-c.reaped:
		case <-ctx.Done():
			return "", 0, context.Cause(ctx)
		}
	}

	var stdout, stderr limitedBuffer
	cmd := exec.CommandContext(ctx, locate(path), args...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, 100*time.Millisecond
	isolate(cmd)
	if err := cmd.Start(); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return "", 0, &nvidia.Error{Code: nvidia.NotInstalled, Text: "nvidia-smi: not found"}
	} else if err != nil {
		return "", 0, fmt.Errorf("nvidia-smi: %w", err)
	}
	reaped := make(chan struct{})
	c.reaped = reaped
	go func() {
		_ = cmd.Wait() // the status is read below
		close(reaped)
	}()
	select {
	case <-reaped:
	case <-ctx.Done():
		select { // leave no child behind, unless it cannot be killed
		case <-reaped:
		case <-time.After(2 * cmd.WaitDelay):
		}
	}
	if err := context.Cause(ctx); err != nil {
		if errors.Is(err, late) {
			c.doublings = min(c.doublings+1, maxDoublings)
		}
		return "", 0, err
	}
	c.answered, c.took = true, time.Since(began)
	return stdout.kept.String() + "\n" + stderr.kept.String(), cmd.ProcessState.ExitCode(), nil
}

func locate(path string) string {
	if path != "" {
		return path
	}
	for _, name := range []string{"nvidia-smi", "/usr/lib/wsl/lib/nvidia-smi"} {
		if found, err := exec.LookPath(name); err == nil {
			return found
		}
	}
	return "nvidia-smi"
}

type limitedBuffer struct{ kept bytes.Buffer }

func (b *limitedBuffer) Write(p []byte) (int, error) {
	b.kept.Write(p[:min(len(p), maxOutput-b.kept.Len())])
	return len(p), nil
}
