package output

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/host"
)

// findRivals marks the files that another job prints to.
func (f *Finder) findRivals() {
	for _, file := range f.Files() {
		for _, p := range f.others {
			if !file.Shared() && f.printsBeside(p, file) {
				file.shared.Store(true)
			}
		}
	}
}

// printsBeside reports whether a process is another job that prints to the file.
func (f *Finder) printsBeside(p *process, file *File) bool {
	for fd, target := range p.targets {
		leadsThere := target == file.Path || target == file.pipe
		if fd == 0 || target == "" || !leadsThere {
			continue
		}
		if f.isOutsider(p) && isRival(p, descriptor{p.pid, fd}, file) {
			return true
		}
	}
	return false
}

// HasNeighbour reports whether another job on this machine has gpuboard's working directory.
// It reads a link of every process.
func (f *Finder) HasNeighbour(now time.Time) bool {
	f.Search(now)
	here, _ := os.Readlink("/proc/self/cwd")
	return slices.ContainsFunc(listPIDs(), func(pid int) bool {
		dir, err := os.Readlink("/proc/" + strconv.Itoa(pid) + "/cwd")
		p := &process{pid: pid}
		return err == nil && dir == here && p.mayTrain() && f.isOutsider(p)
	})
}

// isOutsider reports whether a process has nothing to do with the job: it is not
// the job's, nor another rank's, nor gpuboard's, and has not started any of them.
func (f *Finder) isOutsider(p *process) bool {
	if p.isRelated || f.own[p.pid] != nil {
		return false
	}
	isInLineWith := func(pid int) bool { return descends(p.pid, pid) || descends(pid, p.pid) }
	p.isRelated = f.job.Covers(p.pid) || descends(p.pid, f.job.Launcher) ||
		slices.ContainsFunc(append([]int{os.Getpid(), f.job.PID}, f.relays...), isInLineWith)
	return !p.isRelated
}

// descends reports whether a process is the other one, or below it.
func descends(pid, other int) bool { return other != 0 && host.Root{PID: other}.Covers(pid) }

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
	if !ok || !known || before != after { // the job has ended, or has written meanwhile
		return false
	}
	return theirs.writes && theirs.position != after.position
}
