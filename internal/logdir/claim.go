// Package logdir finds and reads the runs under a logdir, and writes recordings.
// It gives each a directory of its own, and keeps its frames through whatever
// happens to the disk.
package logdir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gpuboard/gpuboard/internal/plain"
)

// Parent is the directory, within a logdir, that holds the recordings.
const Parent = "gpu"

// Name checks the name for a run. For "" it gives the host's.
func Name(name string) (string, error) {
	if name == "" {
		host, _ := os.Hostname()
		return cmp.Or(strings.NewReplacer("/", "-", "tfevents", "host").Replace(plain.Line(host)), "host"), nil
	}
	if !isPlainName(name) {
		return "", fmt.Errorf(`%q cannot name a run: give a short, plain directory name without "tfevents"`, name)
	}
	return name, nil
}

func isPlainName(name string) bool {
	const maxLength = 200 // which leaves room for a suffix
	switch {
	case !filepath.IsLocal(name), name == ".", strings.ContainsAny(name, `/\`):
		return false
	case strings.Contains(name, "tfevents"): // TensorBoard's Python loader would take the directory for a file
		return false
	}
	return plain.Line(name) == name && len(name) <= maxLength
}

// Abs checks a logdir, and makes it proof against a change of directory.
func Abs(logdir string) (string, error) {
	if err := checkLocal(logdir); err != nil {
		return "", err
	}
	abs, err := filepath.Abs(logdir)
	if err != nil {
		return "", fmt.Errorf("cannot find the working directory, which may have been deleted (%w): give the logdir as an absolute path", err)
	}
	return abs, nil
}

func checkLocal(logdir string) error {
	if strings.Contains(logdir, "://") {
		return fmt.Errorf("the logdir %q is a URL: mount the bucket (with gcsfuse or mountpoint-s3) and give that directory, or use a local one", logdir)
	}
	return nil
}

// Unique makes a name that no other machine has. It is for a bucket, where making
// a directory claims nothing.
func Unique(name string) string { return fmt.Sprintf("%s.%08x", name, rand.Uint32()) }

// Claim creates and returns a fresh directory for a run, <logdir>/gpu/<name>.
func Claim(logdir, name string) (string, error) { return Fresh(filepath.Join(logdir, Parent, name)) }

// RunName returns what TensorBoard calls the run in a directory from [Claim].
func RunName(dir string) string { return Parent + "/" + filepath.Base(dir) }

// Of returns the logdir of a directory from [Claim].
func Of(dir string) string { return filepath.Dir(filepath.Dir(dir)) }

// Fresh creates and returns the directory base, or else base.2, base.3 and so on.
// Making a directory is atomic, on NFS too, so no two callers get the same.
func Fresh(base string) (string, error) {
	if err := os.MkdirAll(filepath.Dir(base), 0o777); err != nil {
		return "", err
	}
	for dir, n := base, 2; ; n++ {
		if err := os.Mkdir(dir, 0o777); err == nil {
			return dir, nil
		} else if !errors.Is(err, fs.ErrExist) {
			return "", err
		}
		dir = base + "." + strconv.Itoa(n)
	}
}

// Probe reports whether a recording could be made in logdir, without creating it.
func Probe(logdir string) error {
	if err := checkLocal(logdir); err != nil {
		return err
	}
	dir := existingPart(filepath.Join(logdir, Parent))
	if dir == filepath.Clean(logdir) && isUntouched(dir) { // another rank's trainer may look just now, and a bucket may keep the probe
		if err := mayWrite(dir); err != nil {
			return fmt.Errorf("cannot write in %s: %w", dir, err)
		}
		return nil
	}
	f, err := os.CreateTemp(dir, ".gpuboard-probe-*")
	if err != nil {
		return fmt.Errorf("cannot write in %s: %w", dir, errors.Unwrap(err))
	}
	_, err = f.Write([]byte{0})
	err = errors.Join(err, f.Close())
	_ = os.Remove(f.Name()) // a bucket may forbid that
	return err
}

// existingPart returns the path, or its nearest parent that exists.
func existingPart(path string) string {
	for !exists(path) && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
