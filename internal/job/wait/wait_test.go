package wait

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpuboard/gpuboard/internal/job/ledger"
	"github.com/gpuboard/gpuboard/internal/source"
	"github.com/gpuboard/gpuboard/internal/statedir"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

const timeout = 7 * time.Second

// A machine answers requests, on synctest's clock.
type machine struct {
	*testing.T
	gpus   []metric.Device
	status string
}

func onMachine(t *testing.T, gpus []metric.Device, test func(*machine)) {
	t.Setenv(statedir.Variable, filepath.Join(t.TempDir(), "state"))
	synctest.Test(t, func(t *testing.T) { test(&machine{T: t, gpus: gpus}) })
}

// ask returns the UUIDs granted, the error, or "timed out".
func (m *machine) ask(gib float64, count int, among string) string {
	selection, err := source.Select(among)
	logtest.Must(m, err)
	ctx, cancel := context.WithTimeoutCause(m.Context(), timeout, errors.New("timed out"))
	defer cancel()
	began := time.Now()
	grant, err := For(ctx, Request{
		Free: Size{GiB: gib}, Count: count, Hold: time.Hour, Selection: selection,
		Read:     source.Simple(func() (metric.Snapshot, error) { return metric.Snapshot{Devices: m.gpus}, nil }),
		Warn:     func(err error) { m.Error(err) },
		Progress: func(status string) { m.status = status },
	})
	if took := time.Since(began); took > timeout {
		m.Errorf("the wait took %v", took)
	}
	if err != nil {
		return err.Error()
	}
	return grant.List
}

func (m *machine) want(got, want string) {
	m.Helper()
	if !strings.Contains(got, want) {
		m.Errorf("got %q, want %q", got, want)
	}
}

func card(index int, used, free, total float64) metric.Device {
	return logtest.GPU(index, map[metric.Name]float64{metric.MemoryUsedGiB: used, metric.MemoryFreeGiB: free, metric.MemoryTotalGiB: total})
}

// split returns a GPU with an empty instance of 39 GiB for each id.
func split(ids ...string) []metric.Device {
	gpu := card(0, 0, 80, 80)
	gpu.Instances = []metric.Device{}
	for i, id := range ids {
		instance := card(i, 0, 39, 39)
		instance.UUID, instance.InstanceID = fmt.Sprint("MIG-", i), id
		gpu.Instances = append(gpu.Instances, instance)
	}
	return []metric.Device{gpu}
}

func TestImpossibleMemoryCountsAsFull(t *testing.T) {
	const wrapped = 1 << 34
	for _, gpu := range []metric.Device{card(0, 8.5, wrapped, 8), card(0, 1, wrapped, 8), card(0, wrapped, 8, 8), card(0, 7, 8, 8), card(0, -1, math.NaN(), 8)} {
		onMachine(t, []metric.Device{gpu}, func(m *machine) {
			m.want(m.ask(4, 1, "all"), "timed out")
			m.want(m.status, "GPU 0 reports impossible memory")
			m.gpus = append(m.gpus, card(1, 3, 4.5, 8))
			m.want(m.ask(4, 1, "all"), "GPU-1")
		})
	}
}

func TestComputeInstancesShareTheirPool(t *testing.T) {
	onMachine(t, split("1/0", "1/1"), func(m *machine) {
		m.want(m.ask(30, 2, "all"), "can never have 30 GiB free: 1 of the 2")
		m.want(m.ask(30, 1, "MIG-0"), "MIG-0")
		m.want(m.ask(30, 1, "all"), "timed out")
		m.want(m.ask(30, 1, "MIG-1"), "timed out")
		m.want(m.status, "30.0 claimed")
		m.want(m.ask(4, 2, "all"), "MIG-0,MIG-1")
		m.want(m.ask(4, 1, "all"), "timed out")
	})
	onMachine(t, split("1/0", "1/1", "2/0"), func(m *machine) {
		m.want(m.ask(30, 2, "all"), "MIG-0,MIG-2")
	})
}

func TestAClaimIsMetInAnyInstanceOfItsPool(t *testing.T) {
	onMachine(t, split("1/0", "1/1"), func(m *machine) {
		m.want(m.ask(20, 1, "MIG-0"), "MIG-0")
		for i := range m.gpus[0].Instances {
			m.gpus[0].Instances[i].Values = card(0, 20, 19, 39).Values
		}
		m.gpus[0].Instances[0].Processes = []metric.Process{{PID: os.Getpid(), MemoryGiB: 20}}
		m.want(m.ask(19, 1, "MIG-1"), "MIG-1")
	})
}

func TestMIGModeWithNoInstance(t *testing.T) {
	onMachine(t, split(), func(m *machine) {
		m.want(m.ask(1, 1, "all"), "no visible GPU can run a job; MIG mode is on for GPU 0, with no instance")
		m.gpus = append(m.gpus, card(1, 70, 10, 80))
		m.want(m.ask(1, 1, "all"), "GPU-1")
		m.want(m.ask(20, 1, "all"), "timed out")
		m.want(m.status, "GPU 0 is in MIG mode with no instance")
	})
}

// lockFor holds the ledger's lock for a time.
func (m *machine) lockFor(d time.Duration) {
	go func() {
		err := ledger.Update(ledgerName, func(claims []claim) []claim {
			time.Sleep(d)
			return claims
		})
		if err != nil {
			m.Error(err)
		}
	}()
	synctest.Wait()
}

func TestAHeldLockDoesNotOutlastTheTimeout(t *testing.T) {
	onMachine(t, []metric.Device{card(0, 0, 80, 80)}, func(m *machine) {
		m.lockFor(8700 * time.Millisecond)
		m.want(m.ask(1, 1, "all"), "timed out")
		m.want(m.status, "another process holds the lock")
		m.want(m.ask(1, 1, "all"), "GPU-0")
	})
}

func TestAReadingFromBeforeALongWaitForTheLockIsNotUsed(t *testing.T) {
	onMachine(t, nil, func(m *machine) {
		began := time.Now()
		m.lockFor(4 * time.Second)
		ctx, cancel := context.WithTimeout(m.Context(), timeout)
		defer cancel()
		grant, _ := For(ctx, Request{Free: Size{GiB: 1}, Count: 1, Read: source.Simple(func() (metric.Snapshot, error) {
			if time.Since(began) < 2*time.Second {
				return metric.Snapshot{Devices: []metric.Device{card(0, 0, 80, 80)}}, nil
			}
			return metric.Snapshot{Devices: []metric.Device{card(0, 80, 0, 80)}}, nil
		})})
		logtest.Equal(m, "granted", grant.List, "")
	})
}
