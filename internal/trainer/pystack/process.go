package pystack

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/procstat"
	"github.com/gpuboard/gpuboard/internal/trainer/pybars"
)

const (
	// attempts is how often a stack is read before it is dropped as torn.
	attempts = 4
	// maxCalls bounds the calls that are remembered for one process.
	maxCalls = 2048
)

// A process is what a Reader remembers of one PID.
type process struct {
	askedAt time.Time // guarded by the Reader's lock

	busy sync.Mutex // held while the process is read; it guards the rest
	Process
	image     string       // where its stack begins, which an exec changes and a fork keeps
	python    *interpreter // nil unless its stacks can be read
	failed    bool         // permanently, so that this image is not tried again
	space     addressSpace
	workspace workspace
	thread    uint64
	calls     map[position]*call
	bars      *pybars.Reader

	choice     threadChoice
	packageUse packageTracker
}

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// identify brings a process up to date: it may have become Python, or run another
// program. It reports false if the process has ended.
func (r *Reader) identify(p *process, m *memory) bool {
	stat, ok := procstat.Parse(procText(p.PID, "stat"))
	if !ok || stat.State == 'Z' {
		return false
	}
	ticks, image := uint64(stat.Started), strconv.FormatUint(stat.StackStart, 10)
	if stat.StackStart == 0 { // as under gVisor; the auxiliary vector has addresses in the stack too
		exe, _ := os.Readlink(procPath(p.PID, "exe"))
		image = exe + "\x00" + procText(p.PID, "auxv")
	}
	if ticks != p.Started || image != p.image {
		p.Process = Process{PID: p.PID, Started: ticks, Rank: NoRank, LocalRank: NoRank}
		p.image, p.python, p.failed = image, nil, false
	}
	p.Parent = stat.Parent
	if p.python == nil && !p.failed {
		r.fail(p, r.attach(p, m))
	}
	p.Python = p.python != nil
	return true
}

func (r *Reader) attach(p *process, m *memory) error {
	p.space, p.thread, p.calls, p.bars = liveProcess(p.PID), 0, map[position]*call{}, nil
	p.choice, p.packageUse = threadChoice{}, packageTracker{}
	m.reset(p.space)
	// Workers are forked by the dozen, and their long lists of mappings are expensive to read.
	python, forked := r.loaded.get(strconv.Itoa(p.Parent) + " " + p.image)
	if !forked {
		var err error
		python, err = r.locate(p.PID, m)
		if errors.Is(err, fs.ErrPermission) && namedPython(p.PID) {
			return errOtherUser
		}
		if err != nil {
			return err
		}
	}
	r.loaded.put(strconv.Itoa(p.PID)+" "+p.image, python)

	getenv := getenvOf(r.environment(p.PID, m))
	// What multiprocessing starts has inherited any rank that it shows.
	if !strings.Contains(procText(p.PID, "cmdline"), "\x00from multiprocessing.") {
		p.readVariables(getenv)
	}
	cwd, _ := os.Readlink(procPath(p.PID, "cwd")) // without it, paths are cut shorter
	p.python, p.workspace = python, workspace{
		root: procPath(p.PID, "root"), cwd: r.workingDirectory(cwd), home: path.Clean(getenv("HOME")),
		kernelDir: procPath(p.PID, "cwd"), notebook: getenv("JPY_SESSION_NAME"), cells: &r.cells, cellNumber: p.cellNumber,
	}
	return nil
}

// procText returns a file of /proc/PID, or "".
func procText(pid int, name string) string {
	data, _ := os.ReadFile(procPath(pid, name))
	return string(data)
}

// namedPython goes by the command line, which any user may read.
func namedPython(pid int) bool {
	program, _, _ := strings.Cut(procText(pid, "cmdline"), "\x00")
	return strings.HasPrefix(path.Base(program), "python")
}

// retry makes attempts at a read until one holds together.
func (p *process) retry(m *memory, read func()) error {
	for range attempts {
		m.reset(p.space)
		read()
		if _, refused := errors.AsType[refusal](m.err); refused || m.err == nil {
			break
		}
	}
	return m.err
}

// mainStack reads the main thread's stack. It returns no calls while the thread runs no Python.
func (r *Reader) mainStack(p *process, m *memory) (calls []*call, err error) {
	var room [64]position
	err = p.retry(m, func() {
		if p.thread == 0 {
			if all := p.python.threads(m); len(all) > 0 {
				p.thread = all[0]
			}
		}
		calls = nil
		if p.thread != 0 {
			calls = r.resolve(p, m, p.python.walk(m, p.thread, room[:0]))
		}
		if len(calls) == 0 || m.err != nil {
			p.thread, calls = 0, nil // a fork or an exit may have removed it
		}
	})
	return calls, err
}

// resolve names the positions. A program passes the same few again and again, so
// names and line tables are read only for a new one.
func (r *Reader) resolve(p *process, m *memory, positions []position) []*call {
	if len(p.calls) > maxCalls {
		clear(p.calls)
	}
	calls := make([]*call, 0, len(positions))
	for i, at := range positions {
		c := p.calls[at]
		if c == nil {
			name := p.python.text(m, at.file)
			if name == "__init__" { // no file, but the frame that 3.13 puts around a constructor
				continue
			}
			function, line := p.python.text(m, at.name), p.python.line(m, at)
			if m.err != nil {
				return nil
			}
			f := r.files.load(name, func() *file { return new(p.workspace.file(plain.Line(name))) })
			c = newCall(f, line, plain.Line(function))
			c.at = at
			// The code of a module or a cell is freed once it has run, and the next
			// may lie at the very same addresses. The outermost outlasts the others.
			if function != "<module>" || i == len(positions)-1 {
				p.calls[at] = c
			}
		}
		calls = append(calls, c)
		if c.startsProcess() {
			break
		}
	}
	return calls
}

// callsOf reads the stack of any thread.
func (r *Reader) callsOf(p *process, m *memory, thread uint64) (calls []*call, err error) {
	var room [64]position
	if err := p.retry(m, func() { calls = r.resolve(p, m, p.python.walk(m, thread, room[:0])) }); err != nil {
		return nil, err
	}
	return calls, nil
}

// summarize describes a thread that has calls.
func (p *process) summarize(m *memory, v threadStack, whole bool) Stack {
	packages := p.packageUse.userPackages()
	s := describe(v.calls, packages)
	wait := p.possibleWait(m, v.calls)
	s.applyWait(wait, wait != frame.Host && p.staysAt(m, v, wait))
	s.PID, s.Path = p.PID, pathOf(v.calls, packages, s.Op)
	if whole {
		s.Calls = abridged(v.calls)
	}
	return s
}
