//go:build linux && e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/internal/testutil/testbed"
	"github.com/gpuboard/gpuboard/internal/trainer/pybars"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
)

// lendBars lets any version of Python import the trainers' tqdm and rich, which are pure Python.
func (m *machine) lendBars() {
	packages := m.output(filepath.Join(testbed.Tool(m, "trainers"), "python3"), "-c", "import site; print(site.getsitepackages()[0])")
	for _, name := range []string{"tqdm", "rich", "pygments"} {
		must(m, os.Symlink(filepath.Join(packages, name), m.Path("trainers/"+name)))
	}
}

// barsOf returns nil if the reading was dropped.
func barsOf(r *pystack.Reader, pid int) *pybars.Reading {
	for _, s := range r.Read(pystack.Request{Read: []int{pid}, Bars: []int{pid}}).Stacks {
		return s.Bars
	}
	return nil
}

func TestBarsAreThoseThatPythonHas(t *testing.T) {
	eachPython(t, func(m *machine, python string) {
		m.lendBars()
		pid, in, out := m.converse(python, "trainers/bars.py", "tour")
		var r pystack.Reader
		stops := 0
		for ; out.Scan(); stops++ {
			var reading *pybars.Reading
			m.until("a reading", func() bool { reading = barsOf(&r, pid); return reading != nil })
			var got []string
			for _, b := range reading.Bars {
				got = append(got, strings.TrimSuffix(fmt.Sprintf("%s %d/%d %s", b.Description, b.N, b.Total, b.Postfix), " "))
			}
			logtest.Equal(m, "the bars", strings.Join(got, "; "), strings.TrimSuffix(out.Text(), " "))
			fmt.Fprintln(in)
		}
		logtest.Equal(m, "stops", stops, 6)
	})
}

func TestATornCountIsNeverGiven(t *testing.T) {
	const readings = 1000
	eachPython(t, func(m *machine, python string) {
		m.lendBars()
		pid, _, out := m.converse(python, "trainers/bars.py", "race")
		out.Scan()
		var r pystack.Reader
		var last int64
		dropped := 0
		for taken := 0; taken < readings; {
			reading := barsOf(&r, pid)
			if reading == nil {
				if dropped++; dropped > 100*readings {
					m.Fatal("hardly any reading holds")
				}
				continue
			}
			if len(reading.Bars) != 1 || reading.Bars[0].N%1000 != 0 || reading.Bars[0].N < last {
				m.Fatalf("after a count of %d, it read %+v", last, reading.Bars)
			}
			last, taken = reading.Bars[0].N, taken+1
		}
		m.Logf("%d readings were dropped, and the count came to %d", dropped, last)
	})
}
