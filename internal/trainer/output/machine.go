package output

import (
	"os"
	"slices"
	"strconv"
	"time"
)

// This file finds the processes outside the job that pass its output on, or print to its
// files. Only a listing of /proc shows those, and a machine may have tens of thousands.

// A listing waits crowdPause for each process beyond crowd, which bounds its cost.
const crowd, crowdPause = 1000, 20 * time.Millisecond

// A process whose PID is within nearby of the job's may have been started along with it.
var nearby = 1000

// searchMachine examines the other processes that are new. It skips those that were there
// long before the job, until there is a sign that one of them matters.
func (f *Finder) searchMachine(now time.Time) {
	if now.Sub(f.listed) >= time.Duration(len(f.others)-crowd)*crowdPause {
		f.list()
		f.listed = now
	}
	f.examineOthers()
	if !f.skipsNone && slices.ContainsFunc(f.Files(), (*File).mayHaveOtherWriter) {
		f.skipsNone = true
		f.examineOthers()
	}
}

// list brings the other processes up to date, and reads nothing of them.
func (f *Finder) list() {
	earlier := f.others
	f.others = make(map[int]*process, len(earlier))
	for _, pid := range listPIDs() {
		switch {
		case f.own[pid] != nil:
		case earlier[pid] != nil:
			f.others[pid] = earlier[pid]
		default:
			f.others[pid] = &process{pid: pid, isSkipped: earlier == nil && !f.mayBeRelated(pid)}
		}
	}
}

// mayBeRelated reports whether a process may be of the job's pipeline or script.
func (f *Finder) mayBeRelated(pid int) bool {
	return max(pid-f.job.PID, f.job.PID-pid) < nearby || session(pid) == f.session
}

func (f *Finder) examineOthers() {
	isDue := func(p *process) bool { return p.examined < examinations && (f.skipsNone || !p.isSkipped) }
	for _, p := range selectProcesses(f.others, isDue) {
		p.examined++
		if p.isSkipped { // it is long past its exec
			p.examined = examinations
		}
		p.readTargets(standardStreams)
		if len(p.targets) > 0 && slices.Contains(f.pipes, p.targets[0]) { // as in "| tee log"
			f.relays = append(f.relays, p.pid)
			f.takeFrom(p)
		}
	}
}

// mayHaveOtherWriter is false for a file that began empty, and ends where the job has left it.
func (file *File) mayHaveOtherWriter() bool {
	if file.Start > 0 {
		return true
	}
	before, isOpen := file.writer.state()
	info, err := file.Stat()
	after, _ := file.writer.state()
	return isOpen && err == nil && (info.Size() < before.position || info.Size() > after.position)
}

func listPIDs() (pids []int) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1) // what was listed will do
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}
