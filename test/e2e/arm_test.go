//go:build linux && e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuboard/gpuboard/internal/testutil/testbed"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
)

// The compiler and its alignment are arm64's. The headers are this machine's, and differ only in pyconfig.h.
func TestOffsetsAreTheSameOnArm(t *testing.T) {
	gcc := filepath.Join(testbed.Tool(t, "arm64"), "aarch64-conda-linux-gnu-gcc")
	qemu := filepath.Join(testbed.Tool(t, "qemu"), "qemu-aarch64-static")
	eachPython(t, func(m *machine, python string) {
		var minor int
		var include string
		_, err := fmt.Sscan(m.output(python, "-c", "import sys, sysconfig; print(sys.version_info.minor, sysconfig.get_path('include'))"), &minor, &include)
		must(m, err)
		m.output(gcc, "-static", "-I", include, "-o", "offsets", "stacks/offsets.c")
		var want pystack.Layout
		must(m, json.Unmarshal([]byte(m.output(qemu, "./offsets")), &want))
		if diff := cmp.Diff(want, pystack.Layouts[minor]); diff != "" {
			m.Error(diff)
		}
	})
}
