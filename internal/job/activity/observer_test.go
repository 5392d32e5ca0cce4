package activity

import (
	"strings"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
)

// The job has a rank with a second thread and a connection, and a child. All are an hour old.
const (
	rankID, threadID, childID = 10, 11, 20
	socket, hour              = 7, 3600
)

// A machine is a system that a test drives, a second at a time.
type machine struct {
	threads     map[int]*threadUsage
	stacks      map[int]*pystack.Thread
	child       pystack.Thread
	connection  connection
	opened      float64
	variables   map[int]map[string]string
	world       int // in the rank's memory
	unreadable  bool
	wantsLock   bool
	hidesStacks bool
	observer    Observer
	now         time.Time
}

func newMachine() *machine {
	m := &machine{
		threads: map[int]*threadUsage{rankID: {age: hour}, threadID: {age: hour}, childID: {age: hour}},
		stacks:  map[int]*pystack.Thread{rankID: {ID: rankID, Hash: 1}, threadID: {ID: threadID, Hash: 2}},
		child:   pystack.Thread{ID: childID, Hash: 3},
	}
	m.observer.system = m
	return m
}

func (m *machine) usage(pid int, _ usage) (usage, bool) {
	u := usage{name: "python", age: hour, threads: map[int]threadUsage{pid: *m.threads[pid]}, parent: rankID, unreadable: m.unreadable, wantsLock: m.wantsLock}
	if pid == rankID {
		u.parent, u.threads[threadID], u.sockets = 1, *m.threads[threadID], []uint32{socket}
	}
	return u, true
}

func (m *machine) connections([]uint32) (map[uint32]connection, bool) {
	return map[uint32]connection{socket: m.connection}, true
}

func (m *machine) connectionsOpened() (float64, bool) { return m.opened, true }

func (m *machine) environment(pid int) func(string) string {
	return func(name string) string { return m.variables[pid][name] }
}

func (m *machine) look() Look {
	stack := pystack.Stack{Place: m.stacks[rankID].Place, Hash: m.stacks[rankID].Hash, Calls: m.stacks[rankID].Calls, World: m.world}
	for _, t := range m.stacks {
		stack.Threads = append(stack.Threads, *t)
	}
	stacks := map[int]pystack.Stack{rankID: stack, childID: {Threads: []pystack.Thread{m.child}}}
	if m.hidesStacks {
		stacks = nil
	}
	m.now = m.now.Add(time.Second)
	look, _ := m.observer.Look(m.now, Job{
		Processes: []host.Process{{PID: rankID}, {PID: childID}}, Ranks: map[int]Rank{rankID: {}}, Paused: 10,
		Read: func(pystack.Request) map[int]pystack.Stack { return stacks },
	})
	return look
}

func (m *machine) runs(id int, seconds, sleeps float64) {
	m.threads[id].cpu += seconds
	m.threads[id].sleeps += sleeps
}

func (m *machine) writes(id int, bytes float64) {
	m.runs(id, 0.0001, 1)
	m.threads[id].written += bytes
}

func (m *machine) reads(id int, bytes float64) {
	m.runs(id, 0.0001, 1)
	m.threads[id].read += bytes
}

func (m *machine) sends(id int, bytes float64) {
	m.runs(id, 0.0001, 1)
	m.connection.bytes += bytes
	m.connection.segments++
}

func (m *machine) addLogger() { m.stacks[threadID].Place.File = "wandb/sdk/internal.py" }

func (m *machine) waits(w frame.Wait) { m.stacks[rankID].Place.Wait = w }

func (m *machine) isIn(id int, file string) { m.stacks[id].Calls = []frame.Call{{File: file}} }

func (m *machine) awaitsFuture() {
	m.waits(frame.ForThread)
	m.stacks[rankID].Calls = []frame.Call{{File: "threading.py", Function: "wait"}, {File: futureFile}}
}

func (m *machine) awaitsEvent() {
	m.stacks[rankID].Calls = []frame.Call{{File: "threading.py", Function: "wait"}}
}

func (m *machine) loopsAsShell() {
	m.hidesStacks, m.threads[rankID].waitsForChild = true, true
	m.runs(rankID, 0.0001, 1)
}

// saves has the second thread write for so many seconds, always at one pace.
func saves(seconds float64) func(*machine) {
	return func(m *machine) { m.writes(threadID, 16000*seconds) }
}

func TestWhichNamesAreThoseOfLocks(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "lock model.pt.lock LOCK acquire_lock flock lockfile filelock/_api.py portalocker/utils.py fasteners/process_lock.py torch/utils/file_baton.py",
		false: "block remove_blocks clock.py unlock locked_upload deadlock train.py",
	} {
		for name := range strings.FieldsSeq(names) {
			logtest.Equal(t, name, lockName.MatchString(name), want)
		}
	}
}

func TestWhatAJobIsSeenToDo(t *testing.T) {
	for name, c := range map[string]struct {
		before, each func(*machine) // before the standstill, and in each of its seconds
		want         frame.ActionKind
	}{
		"nothing":                  {each: func(*machine) {}},
		"Python computes":          {each: func(m *machine) { m.runs(rankID, 1, 0); m.stacks[rankID].Hash++ }, want: frame.Computes},
		"one line burns a core":    {each: func(m *machine) { m.runs(rankID, 1, 0) }, want: frame.Busy},
		"a thread of C burns one":  {each: func(m *machine) { m.runs(threadID, 1, 0); delete(m.stacks, threadID) }, want: frame.Busy},
		"a Python thread computes": {each: func(m *machine) { m.runs(threadID, 1, 0) }, want: frame.Computes},
		"a child computes a bit":   {each: func(m *machine) { m.runs(childID, 2*computing.perSecond, 1) }, want: frame.Computes},
		"a child wakes up":         {each: func(m *machine) { m.runs(childID, computing.perSecond/2, 1) }},
		"a child gets no core":     {each: func(m *machine) { m.runs(childID, 0.001, 0); m.threads[childID].state = runnable }, want: frame.Computes},
		"a lock is polled": {each: func(m *machine) {
			m.runs(rankID, 0.05, 1000)
			m.stacks[rankID].Hash++
			m.isIn(rankID, "filelock/_api.py")
		}},
		"an open lock is polled":   {each: func(m *machine) { m.runs(rankID, 0.001, 20); m.wantsLock = true }},
		"the rank wakes":           {each: func(m *machine) { m.runs(rankID, 0.0001, 1) }, want: frame.Wakes},
		"it wakes in a join":       {each: func(m *machine) { m.waits(frame.ForThread); m.runs(rankID, 0.0001, 1) }},
		"it joins an old saver":    {before: saves(hour), each: func(m *machine) { m.waits(frame.ForThread); saves(1)(m) }, want: frame.Wakes},
		"it joins a saver's queue": {before: saves(hour), each: func(m *machine) { m.stacks[rankID].Place.In = "join"; saves(1)(m) }, want: frame.Wakes},
		"it joins beside a logger": {each: func(m *machine) { m.waits(frame.ForThread); m.addLogger(); saves(1)(m) }},
		"a future and a heartbeat": {before: saves(hour), each: func(m *machine) { m.awaitsFuture(); saves(1)(m) }},
		"a future and its thread":  {before: saves(hour), each: func(m *machine) { m.awaitsFuture(); m.stacks[threadID].Notifies = true; saves(1)(m) }, want: frame.Wakes},
		"an awaited child wakes":   {each: func(m *machine) { m.waits(frame.ForChild); m.runs(childID, 0.0001, 1) }, want: frame.Wakes},
		"a pool's child wakes":     {each: func(m *machine) { m.awaitsFuture(); m.child.Notifies = true; m.runs(childID, 0.0001, 1) }, want: frame.Wakes},
		"it wakes for no one":      {each: func(m *machine) { m.child.Notifies = true; m.runs(childID, 0.0001, 1) }},
		"another child wakes":      {each: func(m *machine) { m.awaitsFuture(); m.runs(childID, 0.0001, 1) }},
		"a loop and its thread": {each: func(m *machine) {
			m.isIn(rankID, "selectors.py")
			m.stacks[threadID].Notifies = true
			m.runs(threadID, 0.0001, 1)
		}, want: frame.Wakes},
		"it wakes, with no stacks": {each: func(m *machine) { m.hidesStacks = true; m.runs(rankID, 0.0001, 1) }, want: frame.Wakes},
		"so does another thread":   {each: func(m *machine) { m.hidesStacks = true; m.runs(threadID, 0.0001, 1) }},
		"so does a child":          {each: func(m *machine) { m.hidesStacks = true; m.runs(childID, 0.0001, 1) }},
		"so does an awaited child": {each: func(m *machine) {
			m.hidesStacks, m.threads[rankID].waitsForChild = true, true
			m.runs(childID, 0.0001, 1)
		}, want: frame.Wakes},
		"a shell's loop":             {each: (*machine).loopsAsShell},
		"a shell's loop may connect": {each: func(m *machine) { m.loopsAsShell(); m.opened++ }, want: frame.Wakes},
		"an Event and a heartbeat":   {before: saves(hour), each: func(m *machine) { m.awaitsEvent(); saves(1)(m) }},
		"an Event and its setter":    {before: saves(hour), each: func(m *machine) { m.awaitsEvent(); m.stacks[threadID].Notifies = true; saves(1)(m) }, want: frame.Wakes},
		"a small file is polled":     {each: func(m *machine) { m.reads(rankID, pollBytes-1) }, want: frame.Wakes},
		"the rank reads":             {each: func(m *machine) { m.reads(rankID, pollBytes) }, want: frame.Trickles},
		"the rank prints":            {each: func(m *machine) { m.writes(rankID, 10) }, want: frame.Trickles},
		"a thread begins to print":   {each: func(m *machine) { m.writes(threadID, 10) }, want: frame.TricklesAside},
		"a thread always printed":    {before: func(m *machine) { m.writes(threadID, 10*hour) }, each: func(m *machine) { m.writes(threadID, 10) }},
		"a logger begins to write":   {each: func(m *machine) { m.addLogger(); m.writes(threadID, 1000) }},
		"a logger saves a model":     {each: func(m *machine) { m.addLogger(); m.writes(threadID, 1e6) }, want: frame.Transfers},
		"a logger sends":             {each: func(m *machine) { m.addLogger(); m.sends(threadID, 1000) }},
		"a logger uploads a model":   {each: func(m *machine) { m.addLogger(); m.sends(threadID, 1e6) }, want: frame.Transfers},
		"a thread downloads":         {each: func(m *machine) { m.sends(threadID, 1000) }, want: frame.TricklesAside},
		"a watchdog pings":           {before: func(m *machine) { m.sends(threadID, 50*hour) }, each: func(m *machine) { m.sends(threadID, 50) }},
		"a thread always sent":       {before: func(m *machine) { m.sends(threadID, 1000*hour) }, each: func(m *machine) { m.sends(threadID, 1000) }},
		"the rank always sent":       {before: func(m *machine) { m.sends(rankID, 1000*hour) }, each: func(m *machine) { m.sends(rankID, 1000) }, want: frame.Trickles},
		"a mapping is written":       {each: func(m *machine) { m.threads[rankID].dirtied += 4096; m.threads[rankID].faults++ }, want: frame.Trickles},
		"an inode is touched":        {each: func(m *machine) { m.threads[rankID].dirtied += 4096 }},
		"a disk does not answer":     {each: func(m *machine) { m.threads[rankID].state = onDisk }, want: frame.WaitsForDisk},
		"a prompt":                   {each: func(m *machine) { m.threads[rankID].state = onPerson }, want: frame.WaitsForPerson},
		"Ctrl-Z":                     {each: func(m *machine) { m.threads[rankID].state = stopped }, want: frame.Stopped},
		"a full pipe":                {each: func(m *machine) { m.threads[rankID].state = onPipe }},
		"a pipe that drains":         {each: func(m *machine) { m.threads[rankID].state = onPipe; m.runs(rankID, 0, 1) }, want: frame.Transfers},
	} {
		m := newMachine()
		if c.before != nil {
			c.before(m)
		}
		look := m.look()
		for range 20 {
			c.each(m)
			look = m.look()
		}
		var got frame.ActionKind
		if len(look.Actions) > 0 {
			got = look.Actions[0].Kind
		}
		logtest.Equal(t, name, got, c.want)
	}
}

func TestAProcessThatRunsUnreadMakesALookPartial(t *testing.T) {
	m := newMachine()
	m.unreadable = true
	m.look()
	logtest.Equal(t, "while it sleeps", m.look().Partial, false)
	m.runs(childID, 0.001, 1)
	logtest.Equal(t, "once it has run", m.look().Partial, true)
}

func TestWhetherThereAreRanksElsewhere(t *testing.T) {
	for name, c := range map[string]struct {
		first, child string // their variables
		world        int
		isConnected  bool
		want         bool
	}{
		"one process":                {},
		"a connection, and no size":  {isConnected: true, want: true},
		"a connection, and one rank": {first: "RANK=0 WORLD_SIZE=1", isConnected: true},
		"one rank of two":            {first: "RANK=0 WORLD_SIZE=2", want: true},
		"both ranks":                 {first: "RANK=0 WORLD_SIZE=2", child: "RANK=1 WORLD_SIZE=2"},
		"torchrun's last of eight":   {child: "RANK=7 WORLD_SIZE=8 LOCAL_WORLD_SIZE=8"},
		"torchrun on two nodes":      {child: "RANK=7 WORLD_SIZE=16 LOCAL_WORLD_SIZE=8", want: true},
		"Lightning's two ranks":      {child: "LOCAL_RANK=1 WORLD_SIZE=2"},
		"a task of Slurm's":          {first: "SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_NTASKS=4", want: true},
		"a batch script":             {first: "SLURM_PROCID=0 SLURM_NTASKS=4"},
		"a size that the script set": {world: 2, want: true},
	} {
		m := newMachine()
		m.variables = map[int]map[string]string{rankID: parseVariables(c.first), childID: parseVariables(c.child)}
		m.world, m.connection.mayBePeer = c.world, c.isConnected
		m.look()
		logtest.Equal(t, name, m.look().World.IsLarger(), c.want)
	}
}

func parseVariables(text string) map[string]string {
	variables := map[string]string{}
	for v := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(v, "=")
		variables[name] = value
	}
	return variables
}
