package sample

import (
	"context"
	"errors"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/logdir"
)

// stopLimit is how long Run and Close wait in all, from the end of Run's context.
const stopLimit = 1800 * time.Millisecond

// A Result says what went wrong in a recording.
type Result struct {
	// Faults joins the first failure of the source and of each receiver.
	Faults error
	// Incomplete says why some of the recording is not in the File.
	Incomplete error
}

// Close is End and Wait, for a caller that has no deadline of its own. The time that
// the loop itself computes does not count, so that a machine that is short of CPU
// does not cut the end off.
func (l *Loop) Close(outcome frame.Outcome) Result {
	left := stopLimit - min(time.Since(l.stoppedAt()), lastSampleLimit)
	left -= l.End(outcome, left/2)
	ctx, cancel := context.WithTimeout(context.Background(), left)
	defer cancel()
	return l.Wait(ctx)
}

// End ends the recording with the job's outcome. It makes the report and the picture only
// once the File has that, or the timeout has passed. It returns how long it has waited.
func (l *Loop) End(outcome frame.Outcome, timeout time.Duration) (waited time.Duration) {
	l.offer(l.Recording.End(outcome))
	if l.File != nil {
		began := time.Now()
		l.queues[0].flush(timeout)
		waited = min(time.Since(began), timeout)
		if dir := l.File.Dir(); dir != "" {
			l.Recording.Rename(logdir.RunName(dir))
		}
	}
	closing := l.Recording.Closing()
	l.offer(closing)
	l.say(closing.Events)
	for _, q := range l.allQueues() {
		close(q.frames)
	}
	return waited
}

// Wait lets the receivers and the source finish, until ctx ends.
func (l *Loop) Wait(ctx context.Context) (result Result) {
	defer l.cancelWrites()
	faults := []error{l.watch.missingGPU, l.reader.stop()}
	for i, q := range l.allQueues() {
		first, incomplete := q.wait(ctx)
		faults = append(faults, first)
		if i == 0 && l.File != nil {
			result.Incomplete = incomplete
		}
	}
	if errors.Is(result.Incomplete, errWriteBlocked) {
		result.Incomplete = l.File.Unanswered()
	}
	if l.Source.Close != nil {
		select {
		case <-l.reader.done:
		case <-ctx.Done():
		}
	}
	result.Faults = errors.Join(faults...)
	return result
}
