package wait

import (
	"math"
	"os"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/job/ledger"
)

const ledgerName = "claims"

// A claim is memory on one GPU that a job is about to allocate. Nothing has to
// release it: each waiter sees for itself that it was met, or its job has ended,
// or its time is up. So none can go stale, even after kill -9.
type claim struct {
	ID      uint64       `json:"id"`   // of the request
	GPU     string       `json:"uuid"` // its [gpu.Key]
	Pool    string       `json:"pool,omitempty"`
	GiB     float64      `json:"gib"`
	Job     host.Process `json:"job"`
	Before  float64      `json:"before"` // what the job held already, or must allocate for its other claims first
	Expires time.Time    `json:"expires"`
	// Met is when the job was first seen to hold the memory. The claim still counts
	// for a waiter whose reading is older, since that shows the memory as free.
	Met time.Time `json:"met,omitzero"`
}

func live(claims []claim, now time.Time) []claim {
	return slices.DeleteFunc(claims, func(c claim) bool { return now.After(c.Expires) || !c.Job.Alive() })
}

// claimsOn returns this process's claims on the chosen candidates.
func (r *Request) claimsOn(chosen []candidate) (claims []claim) {
	if r.Hold <= 0 || len(chosen) == 0 {
		return nil
	}
	job := self()
	granted := map[string]float64{} // by pool
	for _, c := range chosen {
		need := r.Free.on(c.Device)
		claims = append(claims, claim{
			ID: r.ID, GPU: gpu.Key(c.Device), Pool: c.pool.name, GiB: need, Job: job,
			Before: heldBy(job, c.pool) + granted[c.pool.name], Expires: time.Now().Add(r.Hold),
		})
		granted[c.pool.name] += need
	}
	return claims
}

// outstanding returns what is claimed of a candidate's pool, and was not
// allocated when that was read. It marks the claims that it finds met.
func outstanding(claims []claim, on candidate, readAt time.Time) (gib float64) {
	for i := range claims {
		c := &claims[i]
		isOnPool := c.GPU == gpu.Key(on.Device) || c.Pool == on.pool.name
		isInReading := !c.Met.IsZero() && c.Met.Before(readAt)
		if !isOnPool || isInReading {
			continue
		}
		left := c.GiB - max(heldBy(c.Job, on.pool)-c.Before, 0)
		if left <= 0 && c.Met.IsZero() {
			c.Met = time.Now()
		}
		gib += max(left, 0)
	}
	return gib
}

func heldBy(job host.Process, from pool) (gib float64) {
	for _, p := range from.processes {
		if !math.IsNaN(p.MemoryGiB) && job.Covers(p.PID) {
			gib += p.MemoryGiB
		}
	}
	return gib
}

func self() host.Process {
	p, _ := host.Find(os.Getpid())
	return p
}

// Release ends the claims that this process made with a request.
func Release(id uint64) error {
	job := self()
	return ledger.Update(ledgerName, func(claims []claim) []claim {
		return slices.DeleteFunc(claims, func(c claim) bool { return c.Job == job && c.ID == id })
	})
}

// HandOver passes this process's claims to the command that it has started, so
// that they last as long as that does.
func HandOver(pid int) error {
	from := self()
	to, _ := host.Find(pid) // if the command has ended already, live drops its claims
	return ledger.Update(ledgerName, func(claims []claim) []claim {
		for i := range claims {
			if claims[i].Job == from {
				claims[i].Job = to
			}
		}
		return live(claims, time.Now())
	})
}
