//go:build linux && e2e

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/testbed"
)

// withAPI runs a script, which checks its own results, with the Python package of this tree.
func withAPI(t *testing.T, tools, script string) {
	python := filepath.Join(testbed.Tool(t, tools), "python3")
	source, err := filepath.Abs("../../python")
	must(t, err)
	m := newMachine(t, "* load 50")
	m.env = append(m.env, "PYTHONPATH="+source, "PYTHONDONTWRITEBYTECODE=1",
		"PATH="+filepath.Dir(gpuboard)+":"+filepath.Dir(python)+":"+os.Getenv("PATH"))
	m.output(python, script)
}

func TestPythonAPIWithTheWriterAndWorkersOfTorch(t *testing.T) {
	withAPI(t, "torch", "api/with_torch.py")
}

func TestPythonAPIWithTensorboardX(t *testing.T) {
	withAPI(t, "tensorboard", "api/with_tensorboardx.py")
}

func TestPythonAPIInANotebook(t *testing.T) { withAPI(t, "programs", "api/in_notebook.py") }
