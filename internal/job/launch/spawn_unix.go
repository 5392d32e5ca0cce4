//go:build unix

package launch

import (
	"errors"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

var (
	childrenMu sync.Mutex // held while a child starts, so that it is listed before it is reaped
	children   = map[int]*Child{}
	spawned    = make(chan struct{}, 1)
	firstSpawn sync.Once
	inherited  descriptors
)

// Spawn starts cmd, whose streams must be files or nil. From then on this package
// reaps every child of the process, adopted orphans too, so nothing else in the
// process may wait for one.
func Spawn(cmd *exec.Cmd) (*Child, error) {
	return spawn(func() (*os.Process, error) {
		err := cmd.Start()
		return cmd.Process, err
	})
}

// startCommand hands the descriptors that gpuboard inherited over to the command.
func startCommand(path string, argv, env []string) (*Child, error) {
	return spawn(func() (*os.Process, error) {
		inherited.setCloseOnExec(false)
		process, err := startProcess(path, argv, env)
		if err != nil {
			inherited.setCloseOnExec(true)
			return nil, err
		}
		inherited.release()
		return process, nil
	})
}

func spawn(start func() (*os.Process, error)) (*Child, error) {
	childrenMu.Lock()
	defer childrenMu.Unlock()
	firstSpawn.Do(func() {
		inherited = findInherited()
		inherited.setCloseOnExec(true)
		AdoptOrphans()
		go reap()
	})
	process, err := start()
	if err != nil {
		return nil, err
	}
	child := &Child{process: process, stopped: make(chan struct{}, 1), done: make(chan struct{})}
	children[child.PID()] = child
	notify(spawned)
	return child, nil
}

// notify leaves a value in a channel, unless one is there.
func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED, nil)
		if errors.Is(err, syscall.ECHILD) {
			<-spawned
			continue
		}
		childrenMu.Lock()
		if child, ok := children[pid]; ok && !status.Exited() && !status.Signaled() {
			notify(child.stopped)
		} else if ok {
			delete(children, pid)
			child.status = status
			close(child.done)
		}
		childrenMu.Unlock()
	}
}
