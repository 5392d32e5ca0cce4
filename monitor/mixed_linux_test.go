package monitor_test

import (
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
	"github.com/gpuboard/gpuboard/monitor"
)

// CUDA calls the faster card 0, and nvidia-smi calls it 1.
func TestTheJobsGPUIsFoundAmongMixedModels(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "0")
	t.Setenv("CUDA_DEVICE_ORDER", "")
	holdDeviceFile(t)
	display := logtest.GPU(0, map[metric.Name]float64{metric.Load: 0, metric.MemoryUsedGiB: 0})
	trains := logtest.GPU(1, map[metric.Name]float64{metric.Load: 90})
	display.Name, trains.Name = "T400", "A100"
	trains.Processes = []metric.Process{{PID: os.Getpid(), MemoryGiB: 20}}
	synctest.Test(t, func(t *testing.T) {
		r := start(t, monitor.Config{Source: sourceFunc(func() (metric.Snapshot, error) {
			return metric.Snapshot{Devices: []metric.Device{display, trains}}, nil
		})})
		time.Sleep(100 * time.Second)
		logtest.Must(t, r.Stop())
		logtest.Equal(t, "the job's load", r.log().Last("GPU/load_mean"), 90)
		logtest.Equal(t, "GPU time", r.Report().Budget.GPUSeconds, 100)
		logtest.Equal(t, "findings", len(r.Report().Findings), 0)
		logtest.Equal(t, "warnings", r.log().Kinds(), "")
	})
}

// holdDeviceFile makes this process count as a GPU's user, in a container too.
func holdDeviceFile(t *testing.T) {
	dir := t.TempDir() + "/dev"
	logtest.Must(t, os.Mkdir(dir, 0o700))
	file, err := os.Create(dir + "/nvidia1")
	logtest.Must(t, err)
	t.Cleanup(func() { file.Close() })
}
