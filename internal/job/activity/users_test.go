package activity

import (
	"os"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

func TestAGuessedGPUDoesNotShowThatTheWorkIsTheJobs(t *testing.T) {
	guessed := metric.Device{UsedByJob: true, Processes: []metric.Process{{PID: os.Getpid(), MemoryGiB: 20}}}
	seen := guessed
	seen.Values.Set(metric.JobMemoryGiB, 20)
	areOutside := func(d metric.Device) bool { return UsersOf([]metric.Device{d}).AreOutside(true) }
	logtest.Equal(t, "outside, if guessed and if seen", []bool{areOutside(guessed), areOutside(seen)}, []bool{true, false})
}
