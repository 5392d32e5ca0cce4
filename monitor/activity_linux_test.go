package monitor_test

import (
	"os/exec"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/monitor"
)

func TestAJobThatComputesIsNotHung(t *testing.T) {
	job := exec.Command("sh", "-c", "echo; while :; do :; done")
	began, err := job.StdoutPipe()
	logtest.Must(t, err)
	logtest.Must(t, job.Start())
	defer job.Wait()         //nolint:errcheck // it is killed
	defer job.Process.Kill() //nolint:errcheck // it is ours
	_, err = began.Read(make([]byte, 1))
	logtest.Must(t, err)

	synctest.Test(t, func(t *testing.T) {
		var gpu dial
		gpu.load.Store(95)
		r := start(t, monitor.Config{Source: &gpu})
		r.SetJob(job.Process.Pid)
		time.Sleep(100 * time.Second)
		gpu.load.Store(0)
		time.Sleep(400 * time.Second)
		logtest.Must(t, r.Stop())
		logtest.Equal(t, "events", r.log().Kinds(), "")
	})
}
