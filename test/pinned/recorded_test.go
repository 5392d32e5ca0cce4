package pinned

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gpuboard/gpuboard/internal/export"
	"github.com/gpuboard/gpuboard/internal/format"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/render"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// Each logdir in testdata/recorded was written by "gpuboard run" in one version
// of the format, on the stand-in driver. That with stacks is of a real PyTorch loop, in
// segments. That with nodes has two, and an imported log. None is ever written again, and
// their export never changes. A verdict or an estimate may, where it was wrong.
func TestOldRecordingsStillOpen(t *testing.T) {
	logdirs, err := filepath.Glob("../../testdata/recorded/format*")
	logtest.Must(t, err)
	if latest := fmt.Sprint("../../testdata/recorded/format", format.Version); !slices.Contains(logdirs, filepath.FromSlash(latest)) {
		t.Errorf("%s is missing", latest)
	}
	for _, logdir := range logdirs {
		warn, name := func(err error) { t.Error(err) }, "testdata/"+filepath.Base(logdir)
		var csv strings.Builder
		logtest.Must(t, export.Write(&csv, logdir, export.Options{Warn: warn}))
		logtest.Equal(t, name+".csv", csv.String(), read(t, name+".csv"))

		report, err := recording.Load(logdir, warn, nil)
		logtest.Must(t, err)
		r := render.JSON(report)
		for i := range r.Runs {
			r.Runs[i].Start = r.Runs[i].Start.UTC()
		}
		for i, f := range r.Findings {
			r.Findings[i].Start, r.Findings[i].Message = f.Start.UTC(), "" // its wording may improve
		}
		text, err := json.Marshal(r)
		logtest.Must(t, err)
		var got, want any
		logtest.Must(t, json.Unmarshal(text, &got))
		logtest.Must(t, json.Unmarshal([]byte(read(t, name+".json")), &want))
		if diff := cmp.Diff(want, withoutNewKeys(got, want), estimates); diff != "" {
			t.Errorf("%s.json (-want +got):\n%s", name, diff)
		}
	}
}

// estimates may move by a few percent. What was measured or counted may not.
var estimates = cmp.FilterPath(func(p cmp.Path) bool {
	path := p.GoString()
	return strings.Contains(path, "cause") || strings.Contains(path, "unattributed") || strings.Contains(path, "joules_per_step")
}, cmp.FilterValues(func(a, b float64) bool { return a != math.Trunc(a) || b != math.Trunc(b) }, cmpopts.EquateApprox(0.05, 0)))

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	logtest.Must(t, err)
	return string(data)
}

// withoutNewKeys drops from a JSON value the keys that the released one lacks.
func withoutNewKeys(got, released any) any {
	switch got := got.(type) {
	case map[string]any:
		old, _ := released.(map[string]any)
		for key := range got {
			if _, pinned := old[key]; pinned {
				got[key] = withoutNewKeys(got[key], old[key])
			} else {
				delete(got, key)
			}
		}
	case []any:
		old, _ := released.([]any)
		for i := range min(len(got), len(old)) {
			got[i] = withoutNewKeys(got[i], old[i])
		}
	}
	return got
}
