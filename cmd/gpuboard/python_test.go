//go:build linux && cgo

package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// TestPythonPackage runs the tests in python/tests on the built binary and the stand-in driver.
func TestPythonPackage(t *testing.T) {
	t.Parallel()
	root, err := filepath.Abs("../../python")
	must(t, err)
	// Go's test cache knows only of the files that this process has read.
	must(t, fs.WalkDir(os.DirFS(root), ".", func(_ string, _ fs.DirEntry, err error) error { return err }))
	modules, _ := filepath.Glob(filepath.Join(root, "tests", "test_*.py"))
	if len(modules) == 0 {
		t.Fatal("there are no tests in", root)
	}
	for _, module := range modules {
		t.Run(filepath.Base(module), func(t *testing.T) {
			m := newMachine(t)
			cmd := exec.Command("python3", "-m", "unittest", filepath.Base(module))
			cmd.Dir = filepath.Dir(module)
			cmd.Env = slices.Concat(m.env, []string{"GPUBOARD_TEST_BINARY=" + binary, "HOME=" + os.Getenv("HOME"), "PYTHONDONTWRITEBYTECODE=1"})
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}
