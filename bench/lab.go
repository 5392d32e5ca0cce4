//go:build linux

package main

import (
	"fmt"
	"time"

	"github.com/gpuboard/gpuboard/internal/testutil/wandbtest"
)

// lab imports W&B runs of two hours on four GPUs, imports them again, and reports on them.
func (b bench) lab() {
	gpu := wandbtest.Training
	for _, runs := range []int{100, 1000} {
		files, logs := b.fresh(), b.fresh()
		for i := range runs {
			must(wandbtest.Run{
				ID: fmt.Sprint("run", i), Host: "node1", Start: time.Unix(1.7e9, 0).Add(time.Duration(i) * 3 * time.Hour),
				Samples: int(2 * time.Hour / wandbtest.Interval), GPUs: []wandbtest.GPU{gpu, gpu, gpu, gpu}, Row: wandbtest.Steps, ExitCode: new(0),
			}.Write(files))
		}
		for _, step := range []struct {
			name string
			argv []string
		}{
			{"import", []string{gpuboard, "import", files, "--logdir", logs}},
			{"import again", []string{gpuboard, "import", files, "--logdir", logs}},
			{"report", []string{gpuboard, "report", logs}},
		} {
			took, mib := timed(step.argv...)
			fmt.Printf("%4d W&B runs, %s: %.2f s, %.0f MiB\n", runs, step.name, took.Seconds(), mib)
		}
	}
}
