//go:build linux && e2e

package e2e

import (
	"bytes"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/internal/testutil/testbed"
)

// The name of the home directory differs from the user's, as it does on many clusters.
const markedHome, markedUser, markedSecret = "h0mezq", "us3rzq", "s3cretzq"

// A privateUser works in a project directory under a marked home.
type privateUser struct {
	*machine
	home, python string
	sent         map[string][]byte // all that is made to be stored, served or sent, by its origin
}

func newPrivateUser(t *testing.T) *privateUser {
	m := newMachine(t)
	u := &privateUser{machine: m, home: m.Path("scratch/" + markedHome), python: testbed.Tool(t, "python3.12") + "/python", sent: map[string][]byte{}}
	for _, dir := range []string{"project", "lib", "out"} {
		must(t, os.MkdirAll(filepath.Join(u.home, dir), 0o777))
	}
	for file, dir := range map[string]string{"train.py": "project", "monitored.py": "project", "loading.py": "lib"} {
		must(t, os.Rename(m.Path("private/"+file), filepath.Join(u.home, dir, file)))
	}
	must(t, os.CopyFS(u.home+"/lib/gpuboard", os.DirFS("../../python/gpuboard")))
	m.env = append(m.env, "HOME="+u.home, "USER="+markedUser, "LOGNAME="+markedUser, "API_KEY="+markedSecret,
		"PYTHONPATH="+u.home+"/lib", "GPUBOARD_STATE_DIR="+u.home+"/.state")
	m.Dir = u.home + "/project"
	return u
}

// record takes a job through all that gpuboard tells of, with every path given in full.
func (u *privateUser) record(logdir string) {
	port := u.freePort()
	must(u, os.WriteFile(logdir, nil, 0o666)) // so that there is an error, which names it and the spool
	run := u.command(gpuboard, "run", "--logdir="+logdir, "--interval=100ms", "--detail-every=3", "--hang-after=2s",
		"--prometheus="+port, "--prometheus-file="+u.home+"/out/job.prom", "--on-alert=cat >> alerts; env | grep ^GPUBOARD_ALERT >> alerts # "+markedSecret,
		"--", u.python, u.Path("train.py"), "--token="+markedSecret)
	output, err := os.Create(u.home + "/out/train.log")
	must(u, err)
	defer output.Close()
	run.Stdout, run.Stderr = output, output
	u.Start(run)
	printed := func(text string) func() bool {
		return func() bool { data, _ := os.ReadFile(output.Name()); return bytes.Contains(data, []byte(text)) }
	}

	u.until("the error", printed("cannot write the event file"))
	must(u, os.Remove(logdir))
	must(u, os.MkdirAll(logdir+"/checkpoints", 0o777))
	u.until("steps", func() bool { return len(logtest.Read(logdir).Steps["by_step/load_mean"]) > 20 })
	u.write("hang", "")
	must(u, u.Script.Add("* load 0", "* sm 0"))
	u.until("the alert", func() bool { return strings.Contains(u.File("alerts"), "hung") })

	response, err := http.Get("http://127.0.0.1:" + port + "/metrics")
	must(u, err)
	defer response.Body.Close()
	u.sent["/metrics"], _ = io.ReadAll(response.Body)
	u.sent["the Prometheus file"], _ = os.ReadFile(u.home + "/out/job.prom")
	u.write("die", "")
	_ = run.Wait()
	u.sent["the alerts"] = []byte(u.File("alerts"))
}

func (u *privateUser) keepOutput(args ...string) {
	u.Helper()
	name := strings.ReplaceAll(strings.Join(args, " "), u.home, "~")
	u.sent[name] = []byte(u.output(append([]string{gpuboard}, args...)...))
	if slices.Contains(args, "--html=page.html") { // the text beside it is for the user, and may give a command with the path as typed
		u.sent[name] = []byte(u.File("page.html"))
	}
}

func (u *privateUser) keepFiles(root string) {
	must(u, filepath.WalkDir(root, func(path string, e fs.DirEntry, err error) error {
		if name := strings.TrimPrefix(path, u.home); err == nil && e.Type().IsRegular() {
			u.sent[name], err = os.ReadFile(path)
			u.sent[name] = append(u.sent[name], name...)
		}
		return err
	}))
}

func TestNothingPrivateIsStoredOrServed(t *testing.T) {
	u := newPrivateUser(t)
	first, second := u.home+"/runs/a", u.home+"/runs/b"
	must(t, os.Mkdir(u.home+"/runs", 0o777))
	u.sent["the report in Python"] = []byte(u.output("sh", "-c", `PATH=$0:$PATH exec "$@"`, filepath.Dir(gpuboard), u.python, u.Path("monitored.py"), markedSecret))
	u.record(first)
	must(t, os.CopyFS(second, os.DirFS(first)))
	u.write("../out/gpus.csv", "timestamp, index, utilization.gpu [%]\n2025/01/02 10:00:00.000, 0, 90 %\n2025/01/02 10:00:01.000, 0, 80 %\nbroken "+u.home+"\n")
	u.output(gpuboard, "import", u.home+"/out/gpus.csv", "--logdir="+u.home+"/runs/imported")

	for _, format := range []string{"--json", "--markdown", "--html=page.html"} {
		u.keepOutput("report", first, format)
		u.keepOutput("report", u.home, format)
		u.keepOutput("compare", first, second, format)
	}
	u.keepOutput("report", first, second, "--stacks")
	u.keepOutput("export", first, "--format=jsonl")
	u.keepOutput("export", first, "--format=folded")
	u.keepFiles(u.home + "/runs")

	for origin, data := range u.sent {
		if len(data) == 0 {
			t.Errorf("%s is empty", origin)
		}
		for _, mark := range []string{markedHome, markedUser, markedSecret} {
			if i := bytes.Index(data, []byte(mark)); i >= 0 {
				t.Errorf("%s has %q", origin, data[max(i-100, 0):min(i+60, len(data))])
			}
		}
	}
	l := logtest.Read(first)
	for _, feature := range []string{"train.log", "loading.py", "PermissionError", "cannot write the event file"} {
		stored := false
		for _, text := range l.Texts {
			stored = stored || strings.Contains(text, feature)
		}
		logtest.Equal(t, "the recording tells of "+feature, stored, true)
	}
}
