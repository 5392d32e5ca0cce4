//go:build unix

package statedir

import (
	"io/fs"
	"os"
	"strconv"
	"syscall"
)

// TMPDIR and XDG_RUNTIME_DIR differ between a login, cron and each Slurm job,
// and all of those must meet in one place.
func defaultDir() string { return "/tmp/gpuboard-" + strconv.Itoa(os.Geteuid()) }

func isPrivate(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid() && info.Mode().Perm()&0o022 == 0
}
