//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/metric"
)

// scale reads recordings of ten times the length, and of ten times the nodes.
func (b bench) scale() {
	const day, twentyMinutes = 86400, 1200
	const healthy, losing = 2, frame.MaxSightingsPerSecond
	rows := [][]string{{"nodes", "length", "stacks/s", "MB", "report", "report --html", "compare", "export"}}
	for _, size := range []struct{ nodes, seconds, stacks int }{
		{1, day, healthy}, {1, day, losing}, {1, 10 * day, losing}, {51, twentyMinutes, losing}, {512, twentyMinutes, losing},
	} {
		dir := b.fresh()
		for node := range size.nodes {
			recordNode(dir, fmt.Sprint("node", node), size.seconds, size.stacks)
		}
		row := []string{fmt.Sprint(size.nodes), plain.Duration(float64(size.seconds)), fmt.Sprint(size.stacks), fmt.Sprintf("%.0f", megabytes(dir))}
		for _, args := range [][]string{{"report", dir}, {"report", dir, "--html", filepath.Join(dir, "page.html")}, {"compare", dir, dir}, {"export", dir}} {
			var peak float64
			took := median(3, func() (took time.Duration) {
				took, peak = timed(append([]string{gpuboard}, args...)...)
				return took
			})
			row = append(row, fmt.Sprintf("%.2f s, %.0f MiB", took.Seconds(), peak))
		}
		rows = append(rows, row)
		check(os.RemoveAll(dir))
	}
	fmt.Print(plain.Table(rows))
}

// recordNode records 8 GPUs with every metric of the catalogue. The trainer logs every 10 s.
func recordNode(dir, name string, seconds, stacksPerSecond int) {
	axis := frame.NewAxis()
	r := recording.New("", frame.Start{Interval: time.Second, Job: "a job", Name: name}, axis)
	file := logdir.NewWriter(logdir.Options{LogDir: dir, Name: name})
	s, catalogue := metric.Snapshot{Devices: make([]metric.Device, 8)}, metric.All()
	for second := range seconds {
		s.Time, s.Detail = time.Unix(1.7e9+int64(second), 0), second%10 == 0
		var v metric.Values
		for _, d := range catalogue {
			if d.Merge == metric.Total {
				v.Set(d.Name, float64(second))
			} else if d.Scope != metric.ScopeNode && d.Scope != metric.ScopeStep {
				v.Set(d.Name, 70+10*rand.Float64())
			}
		}
		for i := range s.Devices {
			s.Devices[i], s.Host = metric.Device{Index: i, Values: v}, v
		}
		for range stacksPerSecond {
			rank, place := rand.IntN(8), frame.Place{Phase: frame.PhaseData, Call: frame.Call{File: "train.py", Line: 1 + rand.IntN(20), Function: "main"}}
			r.Observe(frame.Signs{Sightings: []frame.Sighting{{Rank: rank, GPU: rank, Place: place, Count: 1, Moved: true}}})
		}
		check(file.Write(r.Sample(&s)))
		if s.Detail {
			axis.Mark(s.Time, int64(second))
		}
	}
	check(file.Close())
}
