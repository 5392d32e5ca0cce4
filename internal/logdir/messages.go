package logdir

import (
	"errors"
	"fmt"
	"time"
)

// tellOfHoldAfter is when the user may begin to miss the charts.
const tellOfHoldAfter = time.Minute

func (w *Writer) noteHold() {
	if time.Since(w.main.Load().began) >= tellOfHoldAfter {
		w.note.Store(new("the logdir is absent or empty, so it is left alone until the job writes there, trains or ends; samples wait " + w.waitingPlace()))
	}
}

// Undelivered says what has become of the samples in a spool that was left behind.
func Undelivered(spoolDir string) string {
	return "samples wait in " + spoolDir + `, where "gpuboard report" finds them, until this machine next records into this logdir`
}

// Unanswered is the error for a caller who cannot wait for Close to return.
func (w *Writer) Unanswered() error {
	if dir := w.SpoolDir(); dir != "" {
		return errors.New("the logdir does not answer; " + Undelivered(dir))
	}
	return errors.New("the logdir does not answer, so the last samples may be missing")
}

// explainWait adds to an error what becomes of the samples.
func (w *Writer) explainWait(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; samples wait %s", explain(err), w.waitingPlace())
}

func (w *Writer) waitingPlace() string {
	main := w.main.Load()
	switch {
	case main != nil && main.pending != nil && main.pending.err != nil:
		return fmt.Sprintf("in memory, since they cannot be spooled (%v)", main.pending.err)
	case w.SpoolDir() != "":
		return `in ` + w.SpoolDir() + `, where "gpuboard report" finds them`
	}
	return "in memory"
}

func explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errLate):
		return fmt.Errorf("writing the event file is blocked: %w", err)
	}
	return fmt.Errorf("cannot write the event file: %w", err)
}
