//go:build linux

package output

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// A shell runs a script in a directory whose file "log" holds four bytes. The script has
// three commands, each of which stays until the test ends: job, python and other.
type shell struct {
	*testing.T
	dir  string
	pids map[string]int
}

func startShell(t *testing.T, script string, commands int) *shell {
	s := &shell{T: t, pids: map[string]int{}}
	var err error
	s.dir, err = filepath.EvalSymlinks(t.TempDir())
	logtest.Must(t, err)
	logtest.Must(t, os.WriteFile(filepath.Join(s.dir, "log"), []byte("old\n"), 0o600))
	const stay = `stay() { exec -a $1 sh -c 'echo $1; (echo $1 $$ >&3); read never <&4' sh $1; }
		job() (stay job); python() (stay python); other() (stay other); `
	ready, says, err := os.Pipe()
	logtest.Must(t, err)
	waits, end, err := os.Pipe()
	logtest.Must(t, err)
	// The script is orphaned, since what this process starts would count as gpuboard's own.
	cmd := exec.Command("bash", "-c", stay+"{ "+script+"; } &")
	cmd.Dir, cmd.ExtraFiles, cmd.SysProcAttr = s.dir, []*os.File{says, waits}, &syscall.SysProcAttr{Setpgid: true}
	logtest.Must(t, cmd.Run())
	_, _ = says.Close(), waits.Close()
	t.Cleanup(func() { _, _ = end.Close(), ready.Close() })
	for lines := bufio.NewScanner(ready); len(s.pids) < commands && lines.Scan(); {
		name, pid, _ := strings.Cut(lines.Text(), " ")
		s.pids[name], _ = strconv.Atoi(pid)
	}
	return s
}

// until waits for a file to hold a text.
func (s *shell) until(name, text string) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if data, _ := os.ReadFile(filepath.Join(s.dir, name)); strings.Contains(string(data), text) {
			return
		} else if time.Now().After(deadline) {
			s.Fatalf("%s holds %q, and not %q", name, data, text)
		}
	}
}

func closeFiles(f *Finder) {
	for _, file := range f.Files() {
		_ = file.Close()
	}
}

// find describes the job's files, as a Finder sees them.
func (s *shell) find(j Job) (found []string) {
	j.PID, j.Began = s.pids["job"], time.Now()
	f := NewFinder(j)
	defer closeFiles(f)
	f.Search(time.Now())
	for _, file := range f.Files() {
		text := filepath.Base(file.Path)
		if info, err := file.Stat(); err == nil && file.Start < info.Size() {
			text += fmt.Sprint(" from ", file.Start)
		}
		if file.Shared() {
			text += ", shared"
		}
		if file.Remote {
			text += ", remote"
		}
		found = append(found, text)
	}
	slices.Sort(found)
	return found
}

func TestTheFilesOfAJob(t *testing.T) {
	for _, c := range []struct {
		name, script string
		commands     int
		want         []string
	}{
		{"a pipe is never opened", "job | cat > /dev/null; :", 1, nil},
		{"output and errors apart", "job >> log 2> errors", 1, []string{"errors", "log"}},
		{"through tee", "job | tee log > /dev/null", 1, []string{"log"}},
		{"a job that opens the file too", "job >> log & until grep -q job log; do sleep 0.01; done; other >> log", 2, []string{"log, shared"}},
		{"a trainer that the script runs beside it", "exec >> log; job & python", 2, []string{"log, shared"}},
		{"any other program that the script runs", "exec >> log; job & other", 2, []string{"log"}},
		{"a job with a file of its own", "job >> log & python >> own", 2, []string{"log"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := startShell(t, c.script, c.commands)
			if c.want != nil {
				s.until("log", "job")
			}
			logtest.Equal(t, "files", s.find(Job{}), c.want)
		})
	}
}

func TestWhatAFileHeldBeforeIsNotTheJobs(t *testing.T) {
	s := startShell(t, "job >> log", 1)
	given := []Stream{{[]byte(filepath.Join(s.dir, "log")), int64(len("old\n"))}}
	logtest.Equal(t, "of a job that was started", s.find(Job{Streams: given}), []string{"log from 4"})
	logtest.Equal(t, "of one that was running", s.find(Job{}), []string{"log"})
}

func TestSlurmsFileIsFoundBehindItsPipe(t *testing.T) {
	s := startShell(t, "mv log slurm-17.out; job | cat > /dev/null", 1)
	for node, want := range map[string]string{"0": "slurm-17.out", "1": "slurm-17.out, remote"} {
		env := map[string]string{"SLURM_JOB_ID": "17", "SLURM_STEP_ID": "0", "SLURM_NODEID": node, "SLURM_SUBMIT_DIR": s.dir}
		logtest.Equal(t, "on node "+node, s.find(Job{Getenv: func(key string) string { return env[key] }}), []string{want})
	}
}

func TestAnOldProcessIsExaminedOnceTheFileShowsAnotherWriter(t *testing.T) {
	defer func(usual int) { nearby = usual }(nearby)
	nearby = 0
	s := startShell(t, "export -f stay python; setsid bash -c python >> log & until grep -q python log; do sleep 0.01; done; job > log", 2)
	path := filepath.Join(s.dir, "log")
	f := NewFinder(Job{Root: host.Root{PID: s.pids["job"]}, Began: time.Now(), Streams: []Stream{{Target: []byte(path)}}})
	defer closeFiles(f)
	f.Search(time.Now())
	logtest.Equal(t, "examinations, while only the job has written", f.others[s.pids["python"]].examined, 0)
	logtest.Must(t, os.WriteFile(path, []byte("job\nstep 1\n"), 0o600))
	f.Search(time.Now())
	logtest.Equal(t, "shared", f.Files()[0].Shared(), true)
}
