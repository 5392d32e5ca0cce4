package activity

import (
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// shows starts a command, and looks at it until it shows an action of one of the kinds.
func shows(t *testing.T, cmd *exec.Cmd, meanwhile func(), kinds ...frame.ActionKind) {
	t.Helper()
	logtest.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	w, tree := New(cmd.Process.Pid), new(host.Tree)
	w.system.(*proc).hidesCalls = true // as most kernels do from all but a process's ancestors
	var look Look
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		meanwhile()
		look, _ = w.Look(time.Now(), Job{Processes: tree.Processes(host.Roots([]int{cmd.Process.Pid}))})
		if slices.ContainsFunc(look.Actions, func(a frame.Action) bool { return slices.Contains(kinds, a.Kind) }) {
			return
		}
	}
	t.Errorf("want %s, and the last look was %+v", kinds, look)
}

func TestRealProcesses(t *testing.T) {
	for script, kind := range map[string]frame.ActionKind{
		"while :; do :; done":                  frame.Busy,
		"exec cat /dev/zero":                   frame.Transfers,
		"while echo step; do sleep 0.05; done": frame.Trickles,
		"read answer":                          frame.WaitsForPerson,
		"kill -STOP $$":                        frame.Stopped,
	} {
		t.Run(script, func(t *testing.T) {
			cmd := exec.Command("sh", "-c", script)
			_, err := cmd.StdinPipe()
			logtest.Must(t, err)
			shows(t, cmd, func() {}, kind)
		})
	}
}

func TestALockIsWantedUntilItIsHeld(t *testing.T) {
	lock, err := os.Create(filepath.Join(t.TempDir(), "cache.lock"))
	logtest.Must(t, err)
	defer lock.Close()
	before, _ := newSystem(os.Getpid()).usage(os.Getpid(), usage{})
	logtest.Must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	after, _ := newSystem(os.Getpid()).usage(os.Getpid(), usage{})
	logtest.Equal(t, "before and after", []bool{before.wantsLock, after.wantsLock}, []bool{true, false})
}

// The process never reads its socket, so only the connection's own counters can tell.
func TestBytesOnARealConnection(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	logtest.Must(t, err)
	defer l.Close()
	client, err := net.Dial("tcp", l.Addr().String())
	logtest.Must(t, err)
	defer client.Close()
	server, err := l.Accept()
	logtest.Must(t, err)
	defer server.Close()
	file, err := client.(*net.TCPConn).File()
	logtest.Must(t, err)
	defer file.Close()

	_, err = server.Write(make([]byte, 1000))
	logtest.Must(t, err)
	_, err = io.ReadFull(client, make([]byte, 1000))
	logtest.Must(t, err)
	info, err := file.Stat()
	logtest.Must(t, err)
	system, inode := newSystem(os.Getpid()).(*proc), uint32(info.Sys().(*syscall.Stat_t).Ino)
	all, _ := system.connections([]uint32{inode})
	logtest.Equal(t, "bytes, with one for the SYN, and segments", []float64{all[inode].bytes, all[inode].segments}, []float64{1001, 1})

	diag, err := syscall.Socket(syscall.AF_NETLINK, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, syscall.NETLINK_INET_DIAG)
	logtest.Must(t, err)
	defer syscall.Close(diag)
	again, _ := system.lookUp(diag, inode)
	logtest.Equal(t, "bytes, without a list of all sockets", again.bytes, 1001)

	// What an awaited child does shows only in the count of connections.
	connect := func() {
		if c, err := net.DialTimeout("tcp", l.Addr().String(), time.Second); err == nil {
			c.Close()
		}
	}
	shows(t, exec.Command("sh", "-c", "sh -c 'while sleep 0.05 && kill -0 $PPID; do :; done'; :"), connect, frame.Wakes)

	cmd := exec.Command("sleep", "1000")
	cmd.ExtraFiles = []*os.File{file}
	shows(t, cmd, func() { _, _ = io.WriteString(server, "a part of a download") }, frame.TricklesAside, frame.Trickles)
}
