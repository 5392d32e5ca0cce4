//go:build linux && cgo

package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpuboard/gpuboard/internal/host"
)

func TestDriverComesLate(t *testing.T) {
	m := newMachine(t, "* driver !9")
	p := m.record("")
	m.more("host/cpu_percent", 3)
	m.set("* driver 0")
	m.more("GPU_1/load", 3)
	p.stop()
	p.said(1, "warning", "no GPU", "the GPUs can be read now")
	m.wantShapes(map[string]string{"GPU_1/load": "v", "host/memory_percent": "v"})
}

func TestOneGPUIsLost(t *testing.T) {
	for name, setup := range map[string][]string{"nvml": nil, "smi": nil, "smi that gives up": {"* smi_gives_up 1"}} {
		for _, atStart := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, at start %v", name, atStart), func(t *testing.T) {
				m := newMachine(t, append([]string{"* gpus 3", "2 load 22"}, setup...)...)
				want := "vNv"
				if atStart {
					m.set("1 lost !15")
					want = "v"
				}
				p := m.record("--source " + strings.Fields(name)[0])
				m.more("GPU_2/load", 2)
				m.set("1 lost !15")
				m.kinds("gpu_lost")
				m.more("GPU_2/load", 7)
				m.set("1 lost 0")
				m.kinds("gpu_lost /gpu_lost")
				p.stop()
				m.wantShapes(map[string]string{"GPU_0/load": "v", "GPU_1/load": want, "GPU_2/load": "v", "GPU/load_mean": "v"})
				if got := slices.Compact(m.log().Values["GPU_2/load"]); !slices.Equal(got, []float64{22}) {
					t.Errorf("GPU 2 showed %v", got)
				}
				p.said(1, "warning", "warning: GPU 1: no readings", "GPU 1: readings are back")
			})
		}
	}
}

// A GPU that dies may say that it is lost, or just that the error is unknown.
func TestTheOnlyGPUDies(t *testing.T) {
	for _, code := range []string{"15", "999"} {
		t.Run(code, func(t *testing.T) {
			m := newMachine(t, "* gpus 1")
			p := m.record("")
			m.more("GPU_0/load", 2)
			m.set("0 lost !"+code, "0 xid 79")
			p.says("Xid 79")
			p.stop()
			p.said(1, "gpu_fault")
		})
	}
}

func TestNamedGPUsDoNotMakeADeadDriverFatal(t *testing.T) {
	m := newMachine(t, "* driver !9")
	p := m.command("run --gpus 0"+fast, "--", "sh", "-c", "exit 7").start()
	p.exits(7)
	p.said(1, "warning: no GPU")
}

func TestAUUIDThatFailsAtFirstIsReadAgain(t *testing.T) {
	m := newMachine(t, "1 uuid !999")
	m.env = append(m.env, "CUDA_VISIBLE_DEVICES="+uuid(1))
	m.record("").says("no GPU")
	m.set("1 uuid 0")
	m.more("GPU_1/load", 1)
}

func TestOneMetricFailsForAWhile(t *testing.T) {
	for _, source := range []string{"nvml", "smi"} {
		t.Run(source, func(t *testing.T) {
			m := newMachine(t)
			p := m.record("--source " + source)
			m.more("GPU_0/power_w", 2)
			m.set("0 power !999")
			m.shape("GPU_0/power_w", "vN")
			m.more("GPU_0/load", 7)
			m.set("0 power 100")
			m.shape("GPU_0/power_w", "vNv")
			p.stop()
			m.wantShapes(map[string]string{"GPU_0/load": "v", "GPU_0/temperature_c": "v", "GPU_1/power_w": "v"})
			p.said(1, "warning", "GPU 0: cannot read power_w (", "GPU 0: can read power_w again")
		})
	}
}

func TestNVMLStopsWorking(t *testing.T) {
	m := newMachine(t, "* log calls")
	p := m.record("")
	m.more("GPU_0/load", 4)
	m.set("* nvml !999", "* load 55")
	p.says("nvidia-smi is in use")
	m.more("GPU_0/load", 7)
	m.wantLast(map[string]float64{"GPU_0/load": 55})
	m.set("* nvml 0")
	p.says("this is over: NVML has stopped")
	p.stop()
	p.said(1, "warning: NVML has stopped")
	l := m.log()
	if energy := l.Values["GPU_0/energy_wh"]; !slices.IsSorted(energy) || l.Last("GPU_0/energy_wh") > 10 || l.Last("GPU_1/load") != 55 {
		t.Errorf("energy: %v", energy)
	}
	if calls := m.File("calls"); strings.Count(calls, "nvmlInit") != 1 || strings.Contains(calls, "nvmlShutdown") {
		t.Error("the session was not held")
	}
}

func TestDriverHangs(t *testing.T) {
	for _, source := range []string{"nvml", "smi"} {
		t.Run(source, func(t *testing.T) {
			m := newMachine(t, "* log calls")
			p := m.record("--source " + source)
			m.more("GPU_0/load", 6)
			m.set("* hang 1")
			m.kinds("driver_hang")
			calls := m.File("calls")
			m.more("host/memory_percent", 5)
			// Only a child that was killed at its deadline may have a successor.
			if since := strings.Fields(strings.TrimPrefix(m.File("calls"), calls)); len(since) > 1 || len(since) == 1 && source == "nvml" {
				t.Errorf("calls piled up: %v", since)
			}
			m.set("* hang 0")
			m.kinds("driver_hang /driver_hang")
			m.wantShapes(map[string]string{"GPU_0/load": "vNv", "host/memory_percent": "v"})
			p.says("answers again")
			p.said(1, "warning", "the GPU driver answers again")

			m.set("* hang 1")
			m.more("host/memory_percent", 2)
			p.stop() // monitor's tests hold the time that this takes
			if m.log().Texts["gpuboard/report"] == "" {
				t.Error("no closing report")
			}
		})
	}
}

func TestCommandStartsThoughTheDriverHangs(t *testing.T) {
	m := newMachine(t, "* hang 1")
	m.mkdir("logs")
	p := m.run().start()
	m.until("the command", func() bool { return m.File("pid") != "" })
	m.more("host/memory_percent", 2)
	m.touch("end")
	p.exits(7)
	p.said(1, "warning: the")
}

// A limit on file size gives real short writes, and needs no root.
func TestDiskFillsAndIsFreed(t *testing.T) {
	m := newMachine(t)
	m.mkdir("logs")
	p := m.run().start()
	m.more("GPU_0/load", 3)
	limit := func(size uint64) {
		must(t, unix.Prlimit(p.helper(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil))
	}
	limit(501)
	p.says("cannot write the event file")
	limit(unix.RLIM_INFINITY)
	p.says("works again")
	m.touch("end")
	p.exits(7)
	p.said(1, "warning", "works again")
	m.wantShapes(map[string]string{"GPU_0/load": "v"})
	m.wantEverySample()
}

func TestLogdirIsUnwritableAtFirst(t *testing.T) {
	m := newMachine(t)
	m.touch("logs") // a file, which stops root too
	p := m.run().start()
	p.says("cannot write the event file")
	must(t, os.Remove(m.Path("logs")))
	m.mkdir("logs")
	m.more("GPU_0/load", 1)
	m.touch("end")
	p.exits(7)
	m.wantEverySample()
	p.said(1, "warning", "works again")
}

func TestLogdirIsDeleted(t *testing.T) {
	m := newMachine(t)
	p := m.record("")
	m.more("GPU_0/load", 3)
	must(t, os.Rename(m.Path("logs"), m.Path("gone")))
	must(t, os.RemoveAll(m.Path("gone")))
	m.more("GPU_0/load", 3)
	p.stop()
	if l := m.log(); l.Texts["gpuboard/facts/start"] == "" || l.Texts["gpuboard/devices"] == "" {
		t.Errorf("the new file lacks its facts: %v", l.Texts)
	}
	p.said(1, "was deleted")
}

// hang makes a directory hang as a dead file server's would, by a FUSE mount that nobody serves.
func (m *machine) hang(dir string) {
	fuse, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err == nil {
		m.Cleanup(func() { _, _ = unix.Close(fuse), unix.Unmount(m.Path(dir), unix.MNT_DETACH) })
		err = unix.Mount("hang", m.Path(dir), "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=%d,group_id=%d", fuse, os.Getuid(), os.Getgid()))
	}
	if err != nil {
		m.Skipf("cannot mount a FUSE file system, which takes root: %v", err)
	}
}

func TestTheWorkingDirectoryHangs(t *testing.T) {
	m := newMachine(t)
	m.mkdir("work/logs")
	p := m.command("run"+fast, "--", "sleep", "1000")
	p.Dir, p.Env = m.Path("work"), append(p.Env, "PWD="+m.Path("work"))
	p.start().says("recording GPUs")
	m.hang("work")
	p.signal(syscall.SIGTERM)
	p.exits(128 + int(syscall.SIGTERM))
}

func TestLogdirHangs(t *testing.T) {
	m := newMachine(t)
	m.mkdir("logs")
	m.hang("logs")
	p := m.run().start()
	p.says("writing the event file is blocked")
	m.touch("end")
	p.exits(7)
	p.said(1, "warning: writing the event file is blocked", "the recording is incomplete", "gpu/node")
	m.wantSpooled(p)
}

func TestKillLeavesTheJobAndTheSamples(t *testing.T) {
	m := newMachine(t)
	m.mkdir("logs")
	p := m.run().start()
	m.more("GPU_0/load", 5)
	m.until("the command", func() bool { return m.File("pid") != "" })
	p.signal(syscall.SIGKILL)
	p.exits(-1)
	pid, _ := strconv.Atoi(strings.TrimSpace(m.File("pid")))
	if _, alive := host.Find(pid); !alive {
		t.Error("the job died too")
	}
	m.wantShapes(map[string]string{"GPU_0/load": "v"})
}

func TestStderrIsOfNoUse(t *testing.T) {
	for _, state := range []string{"closed", "broken", "full"} {
		t.Run(state, func(t *testing.T) {
			m := newMachine(t, "1 lost !15")
			m.mkdir("logs")
			r, w, err := os.Pipe()
			must(t, err)
			defer r.Close()
			defer w.Close()
			p := m.run()
			p.Stderr = w
			switch state {
			case "closed":
				p.Path, p.Args = "/bin/sh", append([]string{"sh", "-c", `exec "$@" 2>&-`, "sh"}, p.Args...)
			case "broken":
				must(t, r.Close())
			case "full":
				size, _ := unix.FcntlInt(w.Fd(), unix.F_GETPIPE_SZ, 0)
				_, err = w.Write(make([]byte, size))
				must(t, err)
			}
			p.start()
			m.more("GPU_0/load", 10)
			m.touch("end")
			p.exits(7)
		})
	}
}

func TestSuspendBringsNoBurst(t *testing.T) {
	m := newMachine(t)
	p := m.command("record --logdir logs --interval 50ms").start()
	m.more("GPU_0/load", 2)
	p.signal(syscall.SIGSTOP)
	time.Sleep(time.Second) // the suspend itself
	p.signal(syscall.SIGCONT)
	m.more("GPU_0/load", 4)
	p.stop()
	l := m.log()
	steps, times := l.Steps["GPU_0/load"], l.Times["GPU_0/load"]
	awake := times[len(times)-1].Sub(times[0]) - 900*time.Millisecond
	if most := int(awake/(50*time.Millisecond)) + 4; len(steps) > most || !slices.IsSorted(steps) || len(slices.Compact(slices.Clone(steps))) != len(steps) {
		t.Errorf("steps %v, of which %d fit the time awake", steps, most)
	}
}
