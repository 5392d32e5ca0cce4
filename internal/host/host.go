// Package host measures the machine and the job's processes on it.
package host

import (
	"context"
	"math"
	"os"
	"time"

	"github.com/gpuboard/gpuboard/internal/stats"
	"github.com/gpuboard/gpuboard/metric"
)

// A reading is what a platform tells at one moment. What it cannot tell is NaN.
type reading struct {
	cpuBusy, cpuIOWait, cpuTotal float64 // running totals, over the CPUs that the job may use
	groupSeconds, groupCores     float64 // CPU time used under a cgroup's quota, and that quota
	diskBytes, rxBytes, txBytes  float64 // running totals
	memoryPercent, shmPercent    float64
	jobSeconds, jobBytes         float64
}

func unknownReading() reading {
	n := math.NaN()
	return reading{n, n, n, n, n, n, n, n, n, n, n, n}
}

// minWindow is the shortest time over which the kernel's 10 ms ticks give a usable rate.
const minWindow = 100 * time.Millisecond

// A Sampler turns readings into metrics. The zero value is ready to use.
type Sampler struct {
	system system
	rdma   rdma
	base   reading
	baseAt time.Time
	values metric.Values
}

// Read measures the host, and the process trees under the given roots. Rates
// cover the time since an earlier Read, so the first has none.
func (s *Sampler) Read(now time.Time, roots []Root) metric.Values {
	r, v := s.system.read(roots), &s.values
	v.Set(metric.MemoryPercent, r.memoryPercent)
	v.Set(metric.ShmPercent, r.shmPercent)
	if r.jobBytes == 0 { // no process runs without memory: one that is exiting has given up its count
		r.jobBytes = math.NaN()
	}
	v.Set(metric.MemoryGiB, r.jobBytes/(1<<30))
	if s.baseAt.IsZero() {
		s.rdma.read()
		s.base, s.baseAt = r, now
	} else if window := now.Sub(s.baseAt); window >= minWindow {
		b, seconds := s.base, window.Seconds()
		total := growth(b.cpuTotal, r.cpuTotal)
		ofQuota := growth(b.groupSeconds, r.groupSeconds) / seconds / r.groupCores
		v.Set(metric.CPUPercent, 100*min(stats.Max(growth(b.cpuBusy, r.cpuBusy)/total, ofQuota), 1))
		v.Set(metric.IOWaitPercent, 100*max(r.cpuIOWait-b.cpuIOWait, 0)/total) // the kernel's count can dip
		v.Set(metric.DiskReadMiBps, growth(b.diskBytes, r.diskBytes)/seconds/(1<<20))
		v.Set(metric.NetRxMiBps, growth(b.rxBytes, r.rxBytes)/seconds/(1<<20))
		v.Set(metric.NetTxMiBps, growth(b.txBytes, r.txBytes)/seconds/(1<<20))
		received, sent := s.rdma.read()
		v.Set(metric.RDMARxMiBps, received/seconds/(1<<20))
		v.Set(metric.RDMATxMiBps, sent/seconds/(1<<20))
		v.Set(metric.CPUCores, growth(b.jobSeconds, r.jobSeconds)/seconds)
		s.base, s.baseAt = r, now
	}
	return s.values
}

// InJob reports whether a PID that the GPU driver gave is one of the job's, as
// of the last Read.
func (s *Sampler) InJob(pid int) bool { return s.system.inJob(pid) }

// InContainer reports whether this process has a PID namespace of its own, in
// which the driver's PIDs may mean nothing.
func (s *Sampler) InContainer() bool { return s.system.inContainer() }

// growth is NaN for a total that went back.
func growth(from, to float64) float64 {
	if to < from {
		return math.NaN()
	}
	return to - from
}

// A Process is a process, told apart from later ones with the same PID.
type Process struct {
	PID     int    `json:"pid"`
	Started uint64 `json:"started"`
}

// Alive reports whether the process still runs. A zombie does not.
func (p Process) Alive() bool {
	now, ok := Find(p.PID)
	return ok && now == p
}

// Covers reports whether pid is the process or one of its descendants.
func (p Process) Covers(pid int) bool { return Root{PID: p.PID}.Covers(pid) }

// Signal sends a signal, unless the process has ended and its PID may be another's.
func (p Process) Signal(sig os.Signal) {
	handle, err := os.FindProcess(p.PID) // before the check, since on Linux it pins the process
	if err != nil {
		return
	}
	if p.Alive() {
		_ = handle.Signal(sig) // it may have ended just now
	}
	_ = handle.Release()
}

// Context returns a context that also ends with the process.
func (p Process) Context(parent context.Context) context.Context {
	ctx, cancel := context.WithCancel(parent)
	go func() {
		defer cancel()
		for p.await(); p.Alive() && ctx.Err() == nil; {
			time.Sleep(250 * time.Millisecond)
		}
	}()
	return ctx
}
