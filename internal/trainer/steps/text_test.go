package steps

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// write adds text to a file at a second.
func (r *rig) write(second int64, name, text string) {
	logtest.Must(r.t, os.Chtimes(r.appendFile(name, []byte(text)), r.at(second), r.at(second)))
}

// print writes, and polls.
func (r *rig) print(second int64, name, text string) {
	r.write(second, name, text)
	r.poll(second)
}

func (r *rig) wantSources(sources ...string) {
	r.t.Helper()
	logtest.Equal(r.t, "sources", r.sources, sources)
}

func pattern(t testing.TB, text string) *Pattern {
	p, err := ParsePattern(text)
	logtest.Must(t, err)
	return p
}

// follow prints one chunk a second into a file that the user has named.
func follow(t *testing.T, o Options, chunks ...string) *rig {
	o.Files = []string{"log"}
	r := newRig(t, o)
	r.poll(0)
	for i, text := range chunks {
		r.print(int64(i+1), "log", text)
	}
	r.Finish(r.at(int64(len(chunks) + 1)))
	return r
}

func TestPatterns(t *testing.T) {
	for _, c := range []struct {
		name, pattern string
		chunks        []string
		want          []int64
	}{
		{"the last of a burst", `step (\d+)`, []string{"step 1\nstep 2\n", "step 3\nstep 4\nloss 9\n"}, []int64{2, 4}},
		{"a line cut in its number", `step (\d+)`, []string{"step 100\nstep 1", "10\n", "step 120\r\nstep 1"}, []int64{100, 110, 120}},
		{"a named group", `(epoch) \d+ it (?P<step>[\d,]+)`, []string{"epoch 1 it 1,000\n", "epoch 1 it 2,000, loss\n"}, []int64{1000, 2000}},
		{"Stable-Baselines3's table", `\| +iterations +\| +(\d+)`, []string{"|    iterations | 1 |\n|    fps | 900 |\n", "|    iterations | 2 |\n"}, []int64{1, 2}},
		{"colours", `step (\d+)`, []string{"step \x1b[1;36m5\x1b[0m\n", "step \x1b[1;36m6\x1b[0m\n"}, []int64{5, 6}},
		{"our own messages", `(\d+)`, []string{"5\n", "gpuboard: GPU 7 is hot\n", "6gpuboard: 9\n"}, []int64{5, 6}},
		{"epochs", `step (\d+)`, []string{"step 10\nstep 20\nstep 30\n", "step 10\n", "step 20\nstep 30\nstep 10\n"}, []int64{30, 40, 70}},
		{"epochs from 0", `step (\d+)`, []string{"step 0\nstep 1\nstep 2\n", "step 0\nstep 1\n"}, []int64{2, 4}},
		{"ranks", `step (\d+)`, []string{"step 4\nstep 4\nstep 5\nstep 6\nstep 5\n", "step 6\nstep 7\n"}, []int64{6, 7}},
		{"a setting first", `steps? (\d+)`, []string{"max_steps 9000\n", "step 1\n", "step 2\n"}, []int64{1, 2}},
		{"a setting later", `steps? (\d+)`, []string{"step 1\nstep 2\n", "until step 9000\nuntil step 9000\n", "step 3\n"}, []int64{2, 3}},
		{"a true leap", `step (\d+)`, []string{"step 1\nstep 2\n", "step 500\n", "step 1000\n", "step 1500\n", "step 2000\n"}, []int64{2, 1000, 1500, 2000}},
		{"no whole number", `step (\S+)`, []string{"step 1.5\n", "step -2\n", "step 1e99\n", "step nan\n", "step 4\n", "step 5.0\n"}, []int64{4, 5}},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := follow(t, Options{Pattern: pattern(t, c.pattern)}, c.chunks...)
			r.want(c.want...)
			r.wantSources("pattern")
		})
	}
}

func TestBadPatterns(t *testing.T) {
	for text, want := range map[string]string{`step \d+`: "parentheses", `(?<=step )(\d+)`: "RE2"} {
		if _, err := ParsePattern(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want a word of %s", text, err, want)
		}
	}
}

func TestJSONLinesAndTables(t *testing.T) {
	for _, c := range []struct {
		name, tag, source string
		chunks            []string
	}{
		{"JSON", "", "jsonl", []string{`{"lr": {"step": 77}, "step": 10, "loss": NaN}` + "\n", "oops\n" + `{"loss": -Infinity, "step": "20"}` + "\n{\"step\": 3"}},
		{"Detectron2", "", "jsonl", []string{`{"iteration": 10, "time": 0.2}` + "\n", `{"iteration": 20}` + "\n"}},
		{"the global step", "", "jsonl", []string{`{"step": 1, "global_step": 10}` + "\n", `{"step": 2, "global_step": 20}` + "\n"}},
		{"a key of one's own", "n", "jsonl", []string{`{"n": 10}` + "\n", `{"n": 20}` + "\n"}},
		{"CSV", "", "csv", []string{"loss,st", "ep\r\n0.5,10\r\n", "0.4,20\r\n0.3,3"}},
		{"Excel's CSV", "", "csv", []string{"\ufeffStep;\"a;b\"\n10;\"x;y\"\n", "20.0;z\n"}},
		{"TSV", "", "csv", []string{"note\titer\na, b\t10\n", "c\t20\n"}},
		{"one column", "", "csv", []string{"step\n10\n", "20\n"}},
		{"only validation", "", "csv", []string{"step,val_loss\n10,1\n", "20,1\n"}},
		{"a column of one's own", "n", "csv", []string{"n,loss\n10,1\n", "20,1\n"}},
		{"the rows of a tag", "acc", "csv", []string{"step,loss,acc\n10,,1\n15,1,\n", "20,,1\n"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := follow(t, Options{Tag: c.tag}, c.chunks...)
			r.want(10, 20)
			r.wantSources(c.source)
		})
	}
}

func TestAStepHasTheTimeOfItsWrite(t *testing.T) {
	r := newRig(t, Options{Files: []string{"log"}, Pattern: pattern(t, `(\d+)`)})
	var times []time.Duration
	r.Mark = func(at time.Time, _ int64) { times = append(times, at.Sub(r.Since)/time.Second) }
	r.poll(0)
	for i, written := range []int64{7, 13, 3600, -3600} { // the last two are a file server's
		path := r.appendFile("log", fmt.Appendln(nil, i))
		logtest.Must(t, os.Chtimes(path, r.at(written), r.at(written)))
		r.poll(int64(i)*20 + 10)
		r.poll(int64(i)*20 + 11)
	}
	logtest.Equal(t, "seconds", times, []time.Duration{7, 13, 50, 51})
}

func TestLightningsTable(t *testing.T) {
	const name = "lightning_logs/version_3/metrics.csv"
	r := newRig(t, Options{Trust: OnlyNew})
	r.appendFile("lightning_logs/version_2/metrics.csv", []byte("epoch,step\n0,1000\n"))
	logtest.Must(t, os.Chtimes(filepath.Join(r.dir, "lightning_logs/version_2"), r.at(-60), r.at(-60)))
	r.poll(0)
	r.print(1, "lightning_logs/version_2/metrics.csv", "0,2000\n") // another job's
	r.print(2, "lightning_logs/version_2/metrics.csv", "0,3000\n")
	r.print(3, name, "epoch,step,train_loss\r\n0,49,2.1\r\n")
	r.print(4, name, "0,99,1.7\r\n")
	// A new column: the file is emptied, and written again in two goes.
	logtest.Must(t, os.Truncate(filepath.Join(r.dir, name), 0))
	r.poll(5)
	r.print(6, name, "acc_step,epoch,step,train_loss\r\n,0,49,2.1\r\n")
	r.print(7, name, ",0,99,1.7\r\n0.5,,0,\r\n0.5,,700,\r\n0.5,,701,\r\n")
	r.print(8, name, ",1,149,1.5\r\n")
	// Another, between two polls.
	logtest.Must(t, os.Truncate(filepath.Join(r.dir, name), 0))
	r.print(9, name, "a,acc_step,epoch,step,train_loss\r\n,,0,49,2.1\r\n,,0,99,1.7\r\n,0.5,,0,\r\n,0.5,,700,\r\n,0.5,,701,\r\n,,1,149,1.5\r\n1,,1,199,1\r\n")
	r.want(49, 99, 149, 199)
	r.wantSources("csv")
}

func TestALogThatIsTruncatedOrReplaced(t *testing.T) {
	r := newRig(t, Options{Files: []string{"log"}, Pattern: pattern(t, `step (\d+)`)})
	path := r.appendFile("log", []byte("step 7\nstep 8\nst")) // of an earlier run
	r.poll(0)
	r.print(1, "log", "ep 9\nstep 1\n")
	r.print(2, "log", "step 2\n")
	logtest.Must(t, os.Truncate(path, 0))
	r.print(3, "log", "step 3\n")
	logtest.Must(t, os.Rename(path, path+".1"))
	r.poll(4)
	r.print(5, "log", "step 4\n")
	r.want(1, 2, 3, 4)
}

func TestFloodsAreNotRead(t *testing.T) {
	r := newRig(t, Options{Files: []string{"log"}, Pattern: pattern(t, `step (\d+)`)})
	path := r.appendFile("log", nil)
	logtest.Must(t, os.Truncate(path, 1<<36)) // reading it would outlast the test's time
	r.poll(0)
	noise := make([]byte, 4*window)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	r.print(1, "log", string(noise)+"\nstep 1\n")
	r.print(2, "log", "step 7"+strings.Repeat("x", 3*window))
	r.print(3, "log", "step 8\nstep 2\n")
	logtest.Must(t, os.Truncate(path, 1<<37))
	r.print(4, "log", "\nstep 3\n")
	r.want(1, 2, 3)
}

func TestStepsThatComeAtOnce(t *testing.T) {
	r := follow(t, Options{Pattern: pattern(t, `step (\d+)`)}, "step 1\nstep 2\nstep 3\n")
	r.want()
	logtest.Equal(t, "the file", filepath.Base(r.Status().Burst), "log")
}

func TestADeviceIsNeverOpened(t *testing.T) {
	r := newRig(t, Options{})
	r.Files = []string{os.DevNull}
	r.poll(0)
	r.poll(1)
	logtest.Equal(t, "warnings", strings.Count(r.said.String(), "not a regular file"), 1)
}

func FuzzText(f *testing.F) {
	f.Add("step,a\n1,2\n", "2,3\n")
	f.Add(draw("", 1, 9, 0), draw("Epoch", 0, 9, 0))
	f.Add(`{"step":1}`+"\n", `{"step":0}`+"\n")
	f.Add("Epoch [1][ 20/120] loss nan\n", " 3/9 [==>] - 1s/step - loss: 1\x1b[")
	f.Fuzz(func(t *testing.T, a, b string) {
		if r := follow(t, Options{}, a, b, a, b); r.restarts == 0 && !slices.IsSorted(r.steps) {
			t.Errorf("the steps go back: %v", r.steps)
		}
	})
}

// BenchmarkText measures a poll, with the write of a second's output.
func BenchmarkText(b *testing.B) {
	lines := func(format string) func(int) string { return func(n int) string { return fmt.Sprintf(format, n) } }
	for _, c := range []struct {
		name, pattern string
		perSecond     int
		line          func(n int) string
	}{
		{"silence", "", 0, nil},
		{"tqdm", "", 10, func(n int) string { return draw("Epoch 1", n, 1e9, n/10) }},
		{"json", "", 10, lines(`{"step": %d, "loss": 0.123456, "lr": 0.0001, "epoch": 0.5}` + "\n")},
		{"pattern", `step (\d+)`, 10, lines("epoch 1 step %d loss 0.123456 lr 0.0001\n")},
		{"printed", "", 10, lines("epoch 1 step %d loss 0.123456 lr 0.0001\n")},
		{"flood of steps", "", 1000, lines("epoch 1 step %d loss 0.123456 lr 0.0001\n")},
		{"flood", "", 1000, lines("a warning that is printed far too often, number %d\n")},
		{"flood and pattern", `\w+ (\d+) loss`, 1000, lines("a warning that is printed far too often, number %d\n")},
	} {
		b.Run(c.name, func(b *testing.B) {
			r := newRig(b, Options{Files: []string{"log"}})
			if c.pattern != "" {
				r.Pattern = pattern(b, c.pattern)
			}
			r.Mark, r.Loss = func(time.Time, int64) {}, func(float64) {}
			file, err := os.Create(r.Files[0])
			logtest.Must(b, err)
			defer file.Close()
			for second := 0; b.Loop(); second++ {
				var text []byte
				for i := range c.perSecond {
					text = append(text, c.line(second*c.perSecond+i)...)
				}
				_, err := file.Write(text)
				logtest.Must(b, err)
				r.Poll(r.at(int64(second)), false)
			}
		})
	}
}
