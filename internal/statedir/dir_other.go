//go:build !unix

package statedir

import (
	"io/fs"
	"os"
	"path/filepath"
)

// On Windows the temporary directory lies within the user's profile.
func defaultDir() string { return filepath.Join(os.TempDir(), "gpuboard") }

func isPrivate(fs.FileInfo) bool { return true }
