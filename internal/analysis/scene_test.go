package analysis_test

import (
	"cmp"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/render"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

// A reading is a GPU's load, power and memory, without noise or lag.
type reading struct{ load, watts, gib float64 }

var (
	works  = reading{90, 550, 40}
	spins  = reading{100, 150, 40}
	idles  = reading{0, 130, 40}
	empty  = reading{0, 70, 0}
	unread = reading{math.NaN(), math.NaN(), math.NaN()}
)

// A second is what a scene shows at one sample. It begins as one of healthy training.
type second struct {
	t       int
	gpus    []reading
	values  map[metric.Name]float64 // further ones, of every GPU
	first   map[metric.Name]float64 // those in which GPU 0 differs
	host    metric.Values
	signs   frame.Signs
	step    int64 // 0 for none
	stepAge int   // how long ago that was taken
	skipped bool
}

func (s *second) all(r reading) {
	for i := range s.gpus {
		s.gpus[i] = r
	}
}

// oneIdles lets the others spin.
func (s *second) oneIdles(index int) {
	s.all(spins)
	s.gpus[index] = idles
}

func (s *second) see(rank int, p frame.Place, count int) {
	s.signs.Sightings = append(s.signs.Sightings, frame.Sighting{Rank: rank, GPU: rank, Place: p, Count: count})
}

func at(phase string, line int, function string) frame.Place {
	return frame.Place{Phase: phase, Call: frame.Call{File: "train.py", Line: line, Function: function}}
}

func waitingAt(line int, in string, wait frame.Wait) frame.Place {
	p := at(frame.PhaseOther, line, "main")
	p.In, p.Wait = in, wait
	return p
}

// A scene is a run of four GPUs of one job, at one sample a second.
type scene struct {
	name      string
	run       string // by default, that of the name
	delay     int    // of its first sample
	launched  int    // when the job was, in seconds like delay; 0 if that is not stored
	among     int    // so many runs
	length    int
	interval  int
	hangAfter time.Duration
	noJob     bool
	trainer   string
	device    func(*metric.Device)
	end       *frame.Outcome
	each      func(*second)
	edit      func(*frame.Frame)
}

// A played scene has the seconds at which it was called hung, and moved again.
type played struct {
	*analysis.Run
	hungAt, recoveredAt int
	working             []float64
}

func (c scene) play() (p played) {
	interval := cmp.Or(c.interval, 1)
	start := frame.Start{Interval: time.Duration(interval) * time.Second, Job: "test", HangAfter: c.hangAfter, Name: c.name}
	when(c.noJob, &start.Job, "")
	when(c.launched != 0, &start.Launched, time.Unix(1.7e9+int64(c.launched), 0))
	axis := frame.NewAxis()
	builder := frame.NewBuilder(start, axis)
	p.Run = analysis.NewRun(cmp.Or(c.run, "gpu/"+cmp.Or(c.name, "node")), c.among)
	for t := 0; t <= c.length; t += interval {
		s := second{t: t, gpus: []reading{works, works, works, works}, values: map[metric.Name]float64{}, first: map[metric.Name]float64{}}
		c.each(&s)
		if s.step != 0 {
			axis.Mark(time.Unix(1.7e9+int64(c.delay+t-s.stepAge), 0), s.step)
		}
		if s.skipped {
			continue
		}
		f := builder.Sample(c.snapshot(s))
		if f.Signs = s.signs; t == 0 && c.trainer != "" {
			f.Trainer = &frame.Trainer{Source: c.trainer, Name: "version_0"}
		}
		if c.edit != nil {
			c.edit(f)
		}
		p.Add(f)
		status := p.Status()
		builder.Finish(f, status.WorkingPercent)
		p.working = append(p.working, status.WorkingPercent)
		when(status.IsHung() && p.hungAt == 0, &p.hungAt, t)
		when(!status.IsHung() && p.hungAt > 0 && p.recoveredAt == 0, &p.recoveredAt, t)
	}
	if c.end != nil {
		p.Add(builder.End(*c.end))
	}
	return p
}

func (c scene) snapshot(s second) *metric.Snapshot {
	snapshot := &metric.Snapshot{Time: time.Unix(1.7e9+int64(c.delay+s.t), 0), Detail: s.t%10 == 0, Host: s.host}
	for i, r := range s.gpus {
		s.values[metric.Load], s.values[metric.PowerW], s.values[metric.MemoryUsedGiB], s.values[metric.MemoryTotalGiB] = r.load, r.watts, r.gib, 80
		d := logtest.GPU(i, s.values)
		for name, value := range s.first {
			if i == 0 {
				d.Values.Set(name, value)
			}
		}
		if d.UsedByJob = !c.noJob; c.device != nil {
			c.device(&d)
		}
		gpu.Complete(&d)
		snapshot.Devices = append(snapshot.Devices, d)
	}
	return snapshot
}

func (c scene) report() analysis.Report { return analysis.New(c.play().Run) }

func near(t *testing.T, what string, got, want, within float64) {
	t.Helper()
	if !(math.Abs(got-want) <= within) {
		t.Errorf("%s is %.2f, want %.2f within %.2f", what, got, want, within)
	}
}

func hasBudget(t *testing.T, r analysis.Report, want budget.Budget) {
	t.Helper()
	for part := range budget.NumParts {
		near(t, part.String(), r.Budget[part], want[part], 0.01)
	}
}

func says(t *testing.T, r analysis.Report, texts ...string) {
	t.Helper()
	all := render.Text(r, render.Style{})
	for _, text := range texts {
		if !strings.Contains(all, text) {
			t.Errorf("the report lacks %q:\n%s", text, all)
		}
	}
}
