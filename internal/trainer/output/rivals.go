package output

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// findRivals marks the files that another job prints to.
func (f *Finder) findRivals() {
	for _, file := range f.Files() {
		for _, p := range f.processes {
			for fd, target := range p.targets {
				printsThere := fd > 0 && target != "" && (target == file.Path || target == file.pipe)
				if printsThere && !file.Shared() && f.isOutsider(p) && isRival(p, descriptor{p.pid, fd}, file) {
					file.shared.Store(true)
				}
			}
		}
	}
}

// HasNeighbour searches, and reports whether another job on this machine has gpuboard's working directory.
func (f *Finder) HasNeighbour(now time.Time) bool {
	f.Search(now)
	here, _ := os.Readlink("/proc/self/cwd")
	for pid, p := range f.processes {
		if dir, err := os.Readlink("/proc/" + strconv.Itoa(pid) + "/cwd"); err == nil && dir == here && f.isOutsider(p) && p.mayTrain() {
			return true
		}
	}
	return false
}

// isOutsider reports whether a process has nothing to do with the job: it is not
// the job's, nor another rank's, nor gpuboard's, and has not started any of them.
func (f *Finder) isOutsider(p *process) bool {
	switch self := os.Getpid(); {
	case p.inJob, f.descends(p.pid, self), f.descends(p.pid, f.job.Launcher):
		return false
	case f.descends(self, p.pid), f.descends(f.job.PID, p.pid):
		return false
	}
	return !slices.ContainsFunc(f.relays, func(relay int) bool { return f.descends(p.pid, relay) || f.descends(relay, p.pid) })
}

// isRival tells another job from what a script runs beside its trainer, such as
// nvidia-smi or sleep. Those inherit the script's opening of the file.
func isRival(p *process, d descriptor, file *File) bool {
	switch d.target() {
	case "": // it has ended
		return false
	case file.Path:
		return p.mayTrain() || opensApart(d, file)
	case file.pipe:
		return p.mayTrain()
	}
	return false
}

func (p *process) mayTrain() bool {
	command := p.read("cmdline")
	args := strings.Split(command, "\x00")
	switch program := path.Base(args[0]); {
	case strings.HasPrefix(program, "python"):
		return !strings.Contains(command, "tensorboard")
	case strings.HasPrefix(program, "gpuboard"):
		return slices.Contains(args, "run")
	default:
		return program == "srun"
	}
}

// opensApart reports whether a descriptor stands elsewhere in the file than the
// job's, which it could not if they shared one opening.
func opensApart(d descriptor, file *File) bool {
	ours := file.writer
	if same := (descriptor{ours.pid, d.fd}); same.target() == file.Path { // ">>log 2>>log" opens it twice
		ours = same
	}
	if ours.target() != file.Path {
		return false
	}
	before, _ := ours.state()
	theirs, ok := d.state()
	after, known := ours.state()
	return ok && known && before == after && theirs.writes && theirs.position != after.position
}
