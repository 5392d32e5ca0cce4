package logdir

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	// callTimeout is how long the samples wait in memory for a call into the logdir.
	callTimeout = time.Second
	// blockedAfter is how long a call may take before the user is told.
	blockedAfter = 5 * time.Second
	// closeTimeout is the age at which a call is given up that was under way when the
	// recording ended.
	closeTimeout = 2500 * time.Millisecond

	// A logdir that fails is tried again after a tenth of the time that it has failed, up
	// to longestPause. One that has then worked for recoveredAfter starts with no pause again.
	retryShare                   = 10
	longestPause, recoveredAfter = 5 * time.Minute, time.Minute
)

var (
	errLate = errors.New("the logdir does not answer") // to this call, which goes on
	errBusy = errors.New("the logdir does not answer") // to an earlier call, so this one was not made
	errHeld = errors.New("the logdir is left to the job")
)

// An outlet is the way from a Writer's runs into the logdir. Since any call there may
// hang, it makes one at a time on another goroutine, and lets the runs spool meanwhile.
type outlet struct {
	to       destination // it belongs to the call, while there is one
	address  address     // of a new run
	runs     []*run
	spools   bool
	timeout  time.Duration // for a call; 0 to wait for as long as it takes
	isDirect bool          // runs write in the logdir itself

	result   chan error // nil while no call is under way
	calledAt time.Time

	lastErr               error // of the last attempt
	failingSince, retryAt time.Time
}

func (o *outlet) newRun() *run {
	r := &run{outlet: o, began: time.Now()}
	if o.spools {
		r.spool = &spool{address: o.address}
	}
	o.runs = append(o.runs, r)
	return r
}

// drop forgets a run whose directory is gone.
func (o *outlet) drop(r *run) {
	if r != nil && r.pending == nil {
		_ = r.closeFile() // what it holds is out of reach in any case
		o.runs = slices.DeleteFunc(slices.Clone(o.runs), func(other *run) bool { return other == r })
	}
}

// isBusy reports whether a call is under way. The result of a late one is dropped,
// since a failure shows again at the next attempt.
func (o *outlet) isBusy() bool {
	select {
	case <-o.result:
		o.result = nil
	default:
	}
	return o.result != nil
}

// call runs f, which may touch only what belongs to the call. After a failure the runs spool.
func (o *outlet) call(f func() error) (err error) {
	switch {
	case o.isBusy():
		return errBusy
	case o.timeout == 0:
		err = f()
	default:
		result := make(chan error, 1)
		o.result, o.calledAt = result, time.Now()
		go func() {
			defer func() {
				if bug := recover(); bug != nil { // which would end a Go program that trains
					result <- fmt.Errorf("a bug in gpuboard: %v", bug)
				}
			}()
			result <- f()
		}()
		err = o.await(o.timeout)
	}
	if err != nil && !errors.Is(err, errHeld) {
		o.fail(err)
	}
	return err
}

func (o *outlet) await(limit time.Duration) error {
	select {
	case err := <-o.result:
		o.result = nil
		return err
	case <-time.After(limit):
	}
	if len(o.result) > 0 { // it was this process that stood still
		return o.await(math.MaxInt64)
	}
	return errLate
}

func (o *outlet) fail(err error) {
	now := time.Now()
	if now.Sub(o.retryAt) > recoveredAfter {
		o.failingSince = now
	}
	o.isDirect, o.lastErr, o.retryAt = false, err, now.Add(min(now.Sub(o.failingSince)/retryShare, longestPause))
}

// errToReport is the last error, unless that is only a call that is somewhat slow.
func (o *outlet) errToReport() error {
	if errors.Is(o.lastErr, errLate) && (!o.isBusy() || time.Since(o.calledAt) < blockedAfter) {
		return nil
	}
	return o.lastErr
}

// deliver moves the sealed pending files into the logdir. If mayHold is set, it returns errHeld
// for a logdir that is absent or empty.
func (o *outlet) deliver(mayHold bool) error {
	runs := o.runs
	return o.call(func() error {
		if err := o.to.inspect(); err != nil {
			return err
		}
		if mayHold && isUntouched(o.to.leftAlone) {
			return errHeld
		}
		for _, r := range runs {
			if err := r.deliver(); err != nil {
				return err
			}
		}
		return nil
	})
}

// seal ends the pending files under way, and reports whether there were any. It may only
// follow a delivery that succeeded.
func (o *outlet) seal() (sealed bool) {
	for _, r := range o.runs {
		sealed = sealed || r.pending != nil
		r.seal()
	}
	return sealed
}

// closeSpools removes those that are empty.
func (o *outlet) closeSpools() {
	for _, r := range o.runs {
		if r.spool != nil {
			r.spool.close()
		}
	}
}
