package monitor_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/monitor"
)

func TestAProgramIsAlertedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gpu dial
		var mu sync.Mutex
		var alerts []string
		began := time.Now()
		r := start(t, monitor.Config{Source: &gpu, HangAfter: 30 * time.Second, OnAlert: func(f monitor.Finding) {
			mu.Lock()
			defer mu.Unlock()
			alerts = append(alerts, f.Kind+" after "+time.Since(began).Round(10*time.Second).String())
			panic("a bug of the caller's")
		}})
		for _, load := range []int64{95, 0} {
			gpu.load.Store(load)
			time.Sleep(100*time.Second + time.Millisecond)
		}
		logtest.Fails(t, r.Stop(), "a bug of the caller's")
		logtest.Equal(t, "alerts", alerts, []string{monitor.KindHung + " after 2m10s"})
	})
}

func TestLoadGivesWhatTheMonitorDid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gpu dial
		gpu.load.Store(30)
		r := start(t, monitor.Config{Source: &gpu})
		time.Sleep(100 * time.Second)
		logtest.Must(t, r.Stop())

		reports, err := monitor.Load(r.dir)
		logtest.Must(t, err)
		logtest.Equal(t, "jobs", len(reports), 1)
		logtest.Equal(t, "the job", []any{reports[0].Budget, reports[0].Findings[0].Kind}, []any{r.Report().Budget, monitor.KindStarved})

		files, _ := filepath.Glob(r.dir + "/gpu/*/*")
		data, err := os.ReadFile(files[0])
		logtest.Must(t, err)
		data[len(data)/2]++
		logtest.Must(t, os.WriteFile(files[0], data, 0o666))
		reports, err = monitor.Load(r.dir)
		logtest.Fails(t, err, "damaged")
		logtest.Equal(t, "jobs that could be read", len(reports), 1)

		_, err = monitor.Load(t.TempDir())
		logtest.Fails(t, err, "no event files")
	})
}
