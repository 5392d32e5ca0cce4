// Package output finds the files that a job prints to, through /proc: its own
// standard output and error, those of a tee behind it, and Slurm's. It finds
// none where there is no /proc.
//
// A pipe or a terminal is never opened, since that could take the job's data away.
package output

import (
	"cmp"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gpuboard/gpuboard/internal/host"
)

const (
	maxFiles = 8
	// The job's processes are examined again each time that it has aged by 1/ageShare.
	ageShare = 4
	// togetherTicks is how long before the job the other commands of its pipeline may have been started.
	togetherTicks = 100
)

// A Stream is a standard output or error, as it was when the job was given it.
type Stream struct {
	Target []byte // a path, which need not be the UTF-8 that JSON takes, or a pipe's name
	Size   int64
}

// Streams returns those of this process. Call it just before the job is started.
func Streams() (streams []Stream) {
	for i, file := range []*os.File{os.Stdout, os.Stderr} {
		if info, err := file.Stat(); err == nil {
			streams = append(streams, Stream{[]byte(descriptor{os.Getpid(), i + 1}.target()), info.Size()})
		}
	}
	return streams
}

// A Job says whose output is wanted.
type Job struct {
	host.Root
	Began   time.Time
	Streams []Stream // nil if the job was running already
	// Launcher is the parent of all ranks if the job is one of them, and otherwise 0.
	Launcher int
	Getenv   func(string) string // of the job; nil if that is not known
}

// A File holds output of the job's. It stays open, and is to be read with ReadAt.
type File struct {
	*os.File
	Path  string // as it was when the file was found
	Start int64  // what lies before this offset is not the job's
	// Remote says that another machine writes it.
	Remote bool

	info   fs.FileInfo
	writer descriptor // through which the job's output gets there, if that is known
	pipe   string     // from which that process reads it, if it does
	shared atomic.Bool
}

// Shared reports whether another job has been seen to print to the file too.
func (f *File) Shared() bool { return f.shared.Load() }

// A Finder finds the output of one job.
type Finder struct {
	job    Job
	files  atomic.Pointer[[]*File]
	pipes  []string // that the job prints to
	relays []int    // the processes that pass its output on, though they are not its own

	tree     host.Tree
	own      map[int]*process // the job's
	examined time.Time        // all of those

	others    map[int]*process // the rest of the machine's
	listed    time.Time
	session   int // the job's
	skipsNone bool
}

// NewFinder returns a Finder. It does no I/O.
func NewFinder(job Job) *Finder {
	f := &Finder{job: job}
	f.files.Store(new([]*File))
	return f
}

// Files returns what has been found, in that order. It never blocks, and may be called at any time.
func (f *Finder) Files() []*File { return *f.files.Load() }

// Search looks for more files, and for other jobs that print to them. Only one goroutine may call it.
func (f *Finder) Search(now time.Time) {
	isFirst := f.own == nil
	if isFirst {
		f.session = session(f.job.PID)
		f.takeStreams()
	}
	f.searchJob(now)
	if len(f.pipes)+len(f.Files()) == 0 {
		return
	}
	f.searchMachine(now)
	if isFirst && len(f.pipes) > 0 {
		f.takeSlurmFiles()
	}
	f.findRivals()
}

// searchJob takes the files of the job's own processes, since a script may redirect its trainer's output.
func (f *Finder) searchJob(now time.Time) {
	earlier := f.own
	f.own = map[int]*process{}
	for _, p := range f.tree.Processes([]host.Root{f.job.Root}) {
		f.own[p.PID] = cmp.Or(earlier[p.PID], &process{pid: p.PID})
	}
	again := now.Sub(f.examined) >= now.Sub(f.job.Began)/ageShare
	if again {
		f.examined = now
	}
	for _, p := range selectProcesses(f.own, func(p *process) bool { return again || p.examined < examinations }) {
		p.examined++
		f.takeFrom(p)
	}
}

// takeStreams goes by the paths, since a job that fails at once has no descriptors left.
func (f *Finder) takeStreams() {
	for i, s := range f.job.Streams {
		path := string(s.Target)
		if f.addPipe(path) || f.take(descriptor{f.job.PID, i + 1}, path, false) {
			continue
		}
		if strings.HasPrefix(path, "/") {
			f.open(path, &File{Path: path, Start: s.Size, writer: descriptor{f.job.PID, i + 1}})
		}
	}
}

func (f *Finder) addPipe(target string) (isPipe bool) {
	isPipe = strings.HasPrefix(target, "pipe:")
	if isPipe && len(f.pipes) < maxFiles && !slices.Contains(f.pipes, target) {
		f.pipes = append(f.pipes, target)
	}
	return isPipe
}

// takeFrom takes the pipes and files that a process prints to.
func (f *Finder) takeFrom(p *process) {
	if !p.readStat() {
		return
	}
	if p.name == "tee" {
		p.readTargets(teeDescriptors)
	} else {
		p.readTargets(standardStreams)
	}
	root := f.own[f.job.PID]
	startedWithJob := f.own[p.pid] != nil || root == nil || p.started+togetherTicks >= root.started
	isNew := f.job.Streams != nil && startedWithJob
	for fd, target := range p.targets {
		if fd > 0 && !f.addPipe(target) {
			f.take(descriptor{p.pid, fd}, target, isNew)
		}
	}
}

// take reports whether the descriptor leads to the target, and that is a regular
// file. A process that is new has emptied a file that it opened, unless it appends.
func (f *Finder) take(d descriptor, target string, isNew bool) bool {
	if !strings.HasPrefix(target, "/") || strings.HasPrefix(target, "/dev/pts/") || target != d.target() {
		return false
	}
	file := &File{Path: strings.TrimSuffix(target, " (deleted)"), Start: atEnd, writer: d}
	if input := (descriptor{d.pid, 0}).target(); slices.Contains(f.pipes, input) {
		file.pipe = input
	}
	if i := slices.IndexFunc(f.job.Streams, func(s Stream) bool { return string(s.Target) == target }); i >= 0 {
		file.Start = f.job.Streams[i].Size
	} else if state, ok := d.state(); ok && isNew && !state.appends {
		file.Start = 0
	}
	return f.open(d.link(), file)
}

// atEnd stands for the size that a file has when it is opened.
const atEnd = -1

// open reports whether the path is that of a regular file, which is now among the Files.
func (f *Finder) open(path string, file *File) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	files := f.Files()
	if slices.ContainsFunc(files, func(known *File) bool { return os.SameFile(known.info, info) }) {
		return true
	}
	if len(files) == maxFiles {
		return false
	}
	if file.File, err = os.Open(path); err != nil {
		return false
	}
	if file.info = info; file.Start == atEnd {
		file.Start = info.Size()
	} else if file.Start > info.Size() { // the job has emptied it
		file.Start = 0
	}
	f.files.Store(new(append(slices.Clip(files), file)))
	return true
}
