package frame

import (
	"errors"

	"github.com/gpuboard/gpuboard/metric"
)

// RecorderGaveUp is the text of ErrRecorderGaveUp.
const RecorderGaveUp = "recording stopped before the job did"

// ErrRecorderGaveUp takes the place of all readings once the driver has crashed the
// recorder too often to be loaded again.
var ErrRecorderGaveUp = errors.New(RecorderGaveUp)

// EventRecorderGaveUp is the kind of the event that tells of [ErrRecorderGaveUp].
const EventRecorderGaveUp metric.EventKind = "recorder_gave_up"
