package steps

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpuboard/gpuboard/internal/stats"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/internal/trainer/pybars"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
)

// A pass is a bar from its opening to its close, in seconds since the job began.
type pass struct {
	from, perStep  float64
	steps          int64
	bar            pybars.Bar
	untimed, stays bool    // it stays in view once it has ended
	redraw         float64 // seconds for which its count stands still, as in a for loop of tqdm's
}

func (p pass) to() float64 { return p.from + p.perStep*float64(p.steps) }

// A script lays a trainer's bars out in time.
type script struct {
	passes []pass
	now    float64
}

func (s *script) loop(description string, steps, total int64, perStep float64) *pass {
	s.passes = append(s.passes, pass{from: s.now, perStep: perStep, steps: steps, bar: pybars.Bar{Description: description, Total: total}})
	s.now += perStep * float64(steps)
	return &s.passes[len(s.passes)-1]
}

// around puts a bar of epochs around equally long ones.
func (s *script) around(description string, epochs int64, each func(epoch int)) {
	outer, from := len(s.passes), s.now
	s.loop(description, epochs, epochs, 0)
	for epoch := range int(epochs) {
		each(epoch)
	}
	s.passes[outer].from, s.passes[outer].perStep = from-0.001, (s.now-from)/float64(epochs)
}

func (s *script) at(now float64) (bars []pybars.Bar) {
	duration := func(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
	for _, p := range s.passes {
		if b := p.bar; now >= p.from && (now < p.to() || p.stays) {
			b.Opened, b.Age, b.N = p.from, duration(now-p.from), min(int64((now-p.from)/p.perStep), p.steps)
			if p.redraw > 0 {
				b.N = int64(math.Floor((now-p.from)/p.redraw) * p.redraw / p.perStep)
			}
			if !p.untimed {
				b.Reached = b.Age - duration(float64(b.N)*p.perStep)
			}
			bars = append(bars, b)
		}
	}
	return bars
}

// A watched is what a Follower made of a script.
type watched struct {
	*rig
	times            []float64
	requests, passed int // all that were made, and those for stacks
}

const trainerPID, workerPID, idlePID = 30, 10, 20

// watch runs a script beside a worker that has a frozen copy of a bar, and a rank that has none.
func watch(t *testing.T, s *script) *watched {
	w, began := new(watched), time.Now()
	bars := NewWatch(func(_ context.Context, request pystack.Request) (reply pystack.Reply, _ error) {
		w.requests++
		for _, pid := range request.Read {
			stack := pystack.Stack{PID: pid}
			if slices.Contains(request.Bars, pid) {
				stack.Bars = &pybars.Reading{PID: pid, Time: time.Now()}
				switch pid {
				case workerPID:
					t.Error("a worker's bars were read")
				case trainerPID:
					stack.Bars.Bars = s.at(time.Since(began).Seconds())
				}
			}
			if pid == workerPID {
				stack.Role = pystack.Worker
			}
			reply.Stacks = append(reply.Stacks, stack)
		}
		return reply, nil
	}, time.Second)
	w.rig = newRig(t, Options{Bars: bars})
	w.Mark = func(at time.Time, step int64) {
		w.steps, w.times = append(w.steps, step), append(w.times, at.Sub(began).Seconds())
	}
	done := make(chan struct{})
	defer close(done)
	go bars.Run(done)
	random := rand.New(rand.NewPCG(1, 2))
	for time.Since(began).Seconds() < s.now { // as seldom as the stacks of a healthy job are read
		reply, _ := bars.Read(t.Context(), pystack.Request{Read: []int{workerPID, idlePID, trainerPID}})
		logtest.Equal(t, "stacks", len(reply.Stacks), 3)
		w.passed++
		time.Sleep(time.Duration((1.2 + 1.6*random.Float64()) * float64(time.Second)))
		w.Poll(time.Now(), false)
	}
	w.Finish(time.Now())
	return w
}

func (w *watched) meanAndMedian() (mean, median float64) {
	var each []float64
	for i := 1; i < len(w.steps); i++ {
		each = append(each, (w.times[i]-w.times[i-1])/float64(w.steps[i]-w.steps[i-1]))
	}
	n := len(w.steps) - 1
	return (w.times[n] - w.times[0]) / float64(w.steps[n]-w.steps[0]), stats.Median(each)
}

func TestBarsInMemory(t *testing.T) {
	epochs := func(n int, each func(s *script, epoch int)) func(*script) {
		return func(s *script) {
			for epoch := range n {
				each(s, epoch)
			}
		}
	}
	for _, c := range []struct {
		name, source  string
		mean, typical float64 // seconds for a step, with pauses and without
		isRead        bool    // with no requests of its own
		write         func(*script)
	}{
		{"one long bar", "tqdm", 0.3, 0.3, true, func(s *script) { s.loop("", 1000, 1000, 0.3) }},
		{"slow steps", "tqdm", 7, 7, true, func(s *script) { s.loop("", 50, 50, 7) }},
		{"steps with no times", "tqdm", 1.5, 1.5, true, func(s *script) { s.loop("Epoch 0", 400, 400, 1.5).untimed = true }},
		{"chores first", "tqdm", 0.1, 0.1, true, func(s *script) {
			s.loop("Loading checkpoint shards", 4, 4, 10)
			s.loop("Map", 9000, 9000, 0.01)
			s.loop("", 9000, 9000, 0.01).bar.Unit = " examples"
			s.loop("", 600, 600, 0.1)
		}},
		{"epochs and validation of one length", "tqdm", 0.12, 0.1, true, epochs(20, func(s *script, epoch int) {
			s.loop(fmt.Sprint("Epoch ", epoch), 100, 100, 0.1)
			s.loop("Validation", 100, 100, 0.02)
		})},
		{"no names", "tqdm", 0.12, 0.1, false, epochs(20, func(s *script, _ int) {
			s.loop("", 100, 100, 0.1)
			s.loop("", 400, 400, 0.005)
		})},
		{"a nameless validation of nearly one length", "tqdm", 0.119, 0.1, false, epochs(20, func(s *script, _ int) {
			s.loop("", 200, 200, 0.1)
			s.loop("", 190, 190, 0.02)
		})},
		{"a nameless validation at one pace", "tqdm", 0.12, 0.1, false, epochs(20, func(s *script, _ int) {
			s.loop("", 200, 200, 0.1)
			s.loop("", 40, 40, 0.1)
		})},
		{"nameless epochs that grow", "tqdm", 0.1, 0.1, false, epochs(8, func(s *script, epoch int) {
			s.loop("", int64(30*(epoch+1)), int64(30*(epoch+1)), 0.1)
		})},
		{"nameless epochs that vary, and validation", "tqdm", 0.118, 0.1, false, epochs(20, func(s *script, epoch int) {
			length := []int64{200, 170, 230, 195, 205}[epoch%5]
			s.loop("", length, length, 0.1)
			s.loop("", 190, 190, 0.02)
		})},
		{"a validation's result in the words", "tqdm", 0.1, 0.1, true, epochs(5, func(s *script, epoch int) {
			s.loop(fmt.Sprintf("Epoch %d best val_f1 0.%d1", epoch, epoch), 200, 200, 0.1).bar.Postfix = "val_mae=0.3"
		})},
		{"a bar that is seldom redrawn", "tqdm", 0.1, 0.1, false, epochs(20, func(s *script, _ int) { s.loop("", 240, 240, 0.1).redraw = 8 })},
		{"epochs that are cut short before a pause", "tqdm", 0.2, 0.1, false, epochs(20, func(s *script, _ int) {
			s.loop("", 600, 900, 0.1)
			s.now += 63
		})},
		{"epochs that stay in view", "tqdm", 0.1, 0.1, true, epochs(20, func(s *script, epoch int) {
			s.loop(fmt.Sprint("Epoch ", epoch), 100, 100, 0.1).stays = true
		})},
		{"images", "items", 0.01, 0.01, true, func(s *script) { s.loop("", 9000, 9000, 0.01).bar.Unit = "img" }},
		{"no length", "tqdm", 0.05, 0.05, false, epochs(30, func(s *script, _ int) { s.loop("", 130, 0, 0.05) })},
		{"epochs that are cut short", "tqdm", 0.1, 0.1, false, epochs(10, func(s *script, _ int) { s.loop("", 600, 9000, 0.1) })},
		{"epochs of a second", "tqdm", 0.01, 0.01, false, epochs(100, func(s *script, _ int) { s.loop("", 100, 100, 0.01) })},
		{"numbered epochs too short to see", "tqdm", 0.01, 0.01, true, epochs(500, func(s *script, epoch int) {
			s.loop(fmt.Sprintf("Epoch [%d/500]", epoch), 13, 13, 0.01)
		})},
		{"short epochs inside a bar", "tqdm", 0.01, 0.01, false, func(s *script) {
			s.around("Epochs", 500, func(int) { s.loop("", 13, 13, 0.01) })
		}},
		{"long epochs inside a bar", "tqdm", 0.1, 0.1, true, func(s *script) { s.around("", 8, func(int) { s.loop("", 300, 300, 0.1) }) }},
		{"only epochs", "epochs", 5, 5, true, func(s *script) { s.loop("Epochs", 20, 20, 5) }},
		{"nameless epochs too short to see", "", 0, 0, false, epochs(900, func(s *script, _ int) { s.loop("", 7, 7, 0.01) })},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &script{now: 3}
				c.write(s)
				w := watch(t, s)
				if c.source == "" {
					w.want()
					return
				}
				w.wantSources(c.source)
				mean, median := w.meanAndMedian()
				if math.Abs(mean/c.mean-1) > 0.05 || math.Abs(median/c.typical-1) > 0.05 || !slices.IsSorted(w.steps) || w.restarts > 0 {
					t.Errorf("a step takes %.4g s, and typically %.4g s; want %g and %g: %v", mean, median, c.mean, c.typical, w.steps)
				}
				if own := w.requests - w.passed; c.isRead && own > w.passed/10 {
					t.Errorf("%d requests were made beside the %d for stacks", own, w.passed)
				}
			})
		})
	}
}

func TestARestartedProcessTakesOver(t *testing.T) {
	r := newWatchedJob(t, Options{})
	give := func(pid int, second, age, n int64) {
		b := pybars.Bar{Opened: float64(second - age), Age: time.Duration(age) * time.Second, N: n, Total: 900, Reached: 1, Postfix: "loss=nan"}
		r.Bars.readings <- pybars.Reading{PID: pid, Time: r.at(second), Bars: []pybars.Bar{b}}
		r.poll(second)
	}
	for second := int64(50); second <= 250; second += 50 {
		give(1, second, second, second)
	}
	give(2, 300, 10, 160)
	give(2, 320, 30, 180)
	r.want(50, 100, 150, 200, 250, 160, 180)
	logtest.Equal(t, "losses", r.losses, slices.Repeat([]string{"NaN"}, 7))
}
