//go:build !linux

package pystack

import (
	"errors"
	"time"
)

const supported = false

type liveProcess int

func (liveProcess) read([]byte, ...uint64) error { return errors.ErrUnsupported }

func cpuTime() time.Duration { return 0 }

func nap(time.Duration) {}
