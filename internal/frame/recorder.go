package frame

import (
	"errors"

	"github.com/gpuboard/gpuboard/metric"
)

// ErrRecorderGaveUp takes the place of all readings once the driver has crashed the
// recorder too often to be loaded again.
var ErrRecorderGaveUp = errors.New("recording stopped before the job did")

// EventRecorderGaveUp is the kind of the event that tells of [ErrRecorderGaveUp].
const EventRecorderGaveUp metric.EventKind = "recorder_gave_up"
