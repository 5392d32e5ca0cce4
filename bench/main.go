//go:build linux

// Bench measures what gpuboard costs, beside its baselines. "make bench" runs it
// from the repository's root; docs/performance.md has the method and the figures.
// Its arguments name the parts to run.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/testutil/standin"
)

const gpuboard = "bin/gpuboard"

var (
	window = flag.Duration("window", 2*time.Minute, "how long to measure the monitors' CPU time")
	warmUp = flag.Duration("warm-up", 25*time.Second, "how long the monitors run before that")
	beside = flag.String("beside", "", "another build of gpuboard, whose record is measured with the monitors")
)

// A bench is a scratch directory, with the stand-in driver.
type bench struct {
	dir string
	kit standin.Kit
}

func main() {
	flag.Parse()
	b := bench{dir: must(os.MkdirTemp("", "gpuboard-bench"))}
	defer os.RemoveAll(b.dir)
	b.kit = must(standin.Build(b.dir))
	for _, part := range []struct {
		name string
		run  func()
	}{
		{"monitors", b.monitors}, {"amd", b.amd}, {"million", b.million}, {"delay", b.delay},
		{"stacks", b.stacks}, {"crowd", b.crowd}, {"steps", b.steps}, {"write", b.write}, {"read", b.read}, {"scale", b.scale}, {"import", b.imports}, {"lab", b.lab},
	} {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), part.name) {
			fmt.Printf("\n== %s\n", part.name)
			part.run()
		}
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func (b bench) fresh() string { return must(os.MkdirTemp(b.dir, "")) }

// onDriver prepares a command on a stand-in with 8 GPUs and the given script.
func (b bench) onDriver(script string, argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = b.kit.Env(must(standin.NewScript(b.fresh(), "* gpus 8", script)))
	return cmd
}

func output(cmd *exec.Cmd) string {
	out, err := cmd.CombinedOutput()
	if err != nil {
		log.Panicf("%v: %v\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out))
}

// median returns the middle of n measurements.
func median(n int, measure func() time.Duration) time.Duration {
	all := make([]time.Duration, n)
	for i := range all {
		all[i] = measure()
	}
	slices.Sort(all)
	return all[n/2]
}

// megabytes returns the size of everything under a path.
func megabytes(path string) (mb float64) {
	check(filepath.Walk(path, func(_ string, info os.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			mb += float64(info.Size()) / 1e6
		}
		return err
	}))
	return mb
}
