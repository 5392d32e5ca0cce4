package export

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/plain"
)

// Folded writes the profiles of the runs that match, as flamegraph.pl and speedscope read
// them: a line for each stack, with its GPU time in milliseconds. Where there are several
// jobs, each stack begins with its job's name.
func Folded(w io.Writer, r analysis.Report, runs []string) error {
	wanted, seconds := matcher(runs), map[string]float64{}
	for _, j := range r.Jobs {
		var root []string
		if len(r.Jobs) > 1 {
			root = []string{j.Name}
		}
		for _, run := range j.Summaries() {
			if !wanted(run.Name) {
				continue
			}
			for _, s := range run.Profile.Stacks() {
				seconds[fold(root, s)] += s.Seconds
			}
		}
	}
	var text []byte
	for _, stack := range slices.Sorted(maps.Keys(seconds)) {
		if ms := math.Round(1000 * seconds[stack]); ms > 0 {
			text = fmt.Appendf(text, "%s %.0f\n", stack, ms)
		}
	}
	switch {
	case len(text) == 0 && len(runs) > 0:
		return errors.New("no run that matches --run has stacks; it takes whole names, in which * stands for any text")
	case len(text) == 0:
		return errors.New(`no stacks were recorded while the GPUs worked; that takes a Python job under "gpuboard run" or "record --pid"`)
	}
	_, err := w.Write(text)
	return err
}

// fold names the calls as py-spy does. The phase, and a wait, follow as calls of their own.
func fold(root []string, s cause.Stack) string {
	names := slices.Clone(root)
	for _, c := range s.Calls {
		names = append(names, fmt.Sprintf("%s (%s:%d)", c.Function, c.File, c.Line))
	}
	if s.Phase != frame.PhaseOther || len(s.Calls) == 0 {
		names = append(names, "["+s.Phase+"]")
	}
	if s.Waiting > 0 {
		names = append(names, "[waits for the GPU]")
	}
	for i, name := range names {
		names[i] = strings.ReplaceAll(plain.Line(name), ";", ",")
	}
	return strings.Join(names, ";")
}
