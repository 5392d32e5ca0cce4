package steps

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// printLines prints a line a second into the job's output, and ends the job.
func printLines(t *testing.T, lines ...string) *rig {
	r := newJob(t)
	for i, line := range lines {
		r.print(int64(i+1), "out", line)
	}
	r.Finish(r.at(int64(len(lines) + 1)))
	return r
}

// numbered gives a line for each number, which may stand in it more than once.
func numbered(format string, numbers ...int) (lines []string) {
	for _, n := range numbers {
		lines = append(lines, strings.ReplaceAll(format, "#", fmt.Sprint(n))+"\n")
	}
	return lines
}

func TestPrintedLogs(t *testing.T) {
	var expected map[string]*struct {
		First, Last int64
		Unit        string
		Restarts    int
		LossOnLine  bool `json:"loss_on_line"`
	}
	data, err := os.ReadFile("testdata/printed/expected.json")
	logtest.Must(t, err)
	logtest.Must(t, json.Unmarshal(data, &expected))
	countedOn := map[string]int64{"bracket-epochs.log": 460, "epoch-and-batch.log": 600, "keras.log": 900}
	for name, want := range expected {
		for form, newline := range map[string]string{"LF": "\n", "CRLF": "\r\n"} {
			t.Run(name+" "+form, func(t *testing.T) {
				data, err := os.ReadFile(filepath.Join("testdata/printed", name))
				logtest.Must(t, err)
				var writes []string
				for line := range strings.Lines(string(data)) {
					for drawing := range strings.SplitAfterSeq(line, "\r") {
						writes = append(writes, strings.Replace(drawing, "\n", newline, 1))
					}
				}
				r := printLines(t, writes...)
				if want == nil {
					r.want()
					return
				}
				s := bestCounter(r.texts, r.chosen)
				if s == nil || &s.track != r.chosen {
					t.Fatalf("no counter was taken: %v", r.sources)
				}
				logtest.Equal(t, "first, last, unit, restarts and loss",
					[]any{r.steps[0], s.latest, r.source.Unit(), s.restarts, len(r.losses) == len(r.steps), r.source.PerEpoch},
					[]any{want.First, want.Last, want.Unit, want.Restarts, want.LossOnLine, want.Restarts > 0})
				logtest.Equal(t, "the last, counted on", r.steps[len(r.steps)-1], max(countedOn[name], want.Last))
			})
		}
	}
}

func TestCountsInALine(t *testing.T) {
	for line, want := range map[string]string{
		"Epoch [1/10], Step [100/600], Loss: 0.31":              "epoch 1, step 100",
		"Epoch [3/10], Loss: 0.31":                              "epoch 3",
		"[1/25][50/1583]\tLoss_D: 0.5":                          "[ 50",
		"Epoch(train) [1][ 50/7330] lr: 1.0e-03":                "[ 50",
		"Epoch(val) [1][ 50/500] loss: 0.3":                     "",
		"step 1,200 | loss 0.3":                                 "step 1200",
		"step 12,345678 loss 0.3":                               "step 12",
		"{'train/global_step': 7, 'lr': 0.1}":                   "global_step 7",
		"step 7 loss nan":                                       "step 7",
		"Finished step 7.":                                      "",
		"step 7. Took 0.3 s":                                    "step 7",
		"ms/step 33 lr 0.1":                                     "",
		"max_steps 900 lr 0.1":                                  "",
		"step 0.5 lr 0.1":                                       "",
		"step 99999999999999999999 lr 0.1":                      "",
		"value_model INFO step 3 loss 0.3":                      "step 3",
		"value_loss 0.3 step 3":                                 "step 3",
		"loss: 0.3 samples: 96 step: 3":                         "step 3",
		"load_time=0.1 step 3 loss 0.3":                         "step 3",
		"loss 0.3 val_f1 0.4 step 3":                            "step 3",
		"val_loss 0.3 val_f1 0.4 step 3":                        "",
		"loss 0.3 val step 3":                                   "",
		"sample 2 step 3 sigma 0.3":                             "",
		"drawing samples, step 3 sigma 0.3":                     "",
		"[3] loss 0.3":                                          "",
		"val step 3 loss 0.3":                                   "",
		"test_train.py:30 step 3 loss 0.3":                      "step 3",
		"gpuboard: step 3 took 0.3 s":                           "",
		"\x1b[1mSTEP\x1b[0m \x1b[1;36m5\x1b[0m loss \x1b[1m0.3": "step 5",
	} {
		text := normalize(nil, []byte(line))
		var got []string
		for _, c := range appendCounts(nil, text, lossIn(text).known) {
			got = append(got, fmt.Sprint(c.name, " ", c.n))
		}
		logtest.Equal(t, line, strings.Join(got, ", "), want)
	}
}

func TestTheLossInALine(t *testing.T) {
	for line, want := range map[string]string{
		"step 3 loss nan":                           "NaN",
		"loss: inf, lr 0.1":                         "+Inf",
		`{"loss": -Infinity}`:                       "-Inf",
		"Loss=-nan":                                 "NaN",
		"{'loss': '0.25', 'epoch': 1}":              "0.25",
		"loss tensor(2.5, device='cuda:0')":         "2.5",
		"loss_cls: 0.1 loss: 0.7":                   "0.7",
		"val loss 0.9, train loss 0.8.":             "0.8",
		"lm loss: 3.5E+00 | loss scale: 65536.0":    "3.5",
		"loss_scale=65536 best_loss=inf":            "",
		"eval_loss: nan":                            "",
		"loss info: see above":                      "",
		"the loss is nan where the batch is empty":  "",
		"2.50it/s, v_num=0, train_loss_step=1e+3]":  "1000",
		"cross entropy 3.8 (validation loss 2.1)  ": "3.8",
	} {
		got := ""
		if l := lossIn(normalize(nil, []byte(line))); l.known {
			got = fmt.Sprint(l.value)
		}
		logtest.Equal(t, line, got, want)
	}
}

func TestPrintedCounters(t *testing.T) {
	mixed := func(a, b []string) (lines []string) {
		for i := range a {
			lines = append(lines, a[i], b[i])
		}
		return lines
	}
	const line = "step # loss 0.5"
	for _, c := range []struct {
		name  string
		lines []string
		want  []int64
	}{
		{"two rises are too few", numbered(line, 1, 2, 3), nil},
		{"three are enough", numbered(line, 1, 2, 3, 4), []int64{1, 2, 3, 4}},
		{"a rank that is a line behind", numbered(line, 5, 6, 5, 7, 6, 8, 7, 9), []int64{5, 6, 7, 8, 9}},
		{"sizes", numbered("batch # took 0.5 s", 17, 40, 23, 51, 30, 64, 28, 70, 45), nil},
		{"two jobs on two machines", mixed(numbered(line, 50, 51, 52, 53, 54, 55), numbered(line, 30, 32, 34, 36, 38, 40))[2:], nil},
		{"a second job that starts", mixed(numbered(line, 0, 1, 2, 3, 4, 5, 6), numbered(line, 50, 51, 52, 53, 54, 55, 56)), nil},
		{"epochs printed by a timer", numbered(line, 37, 81, 120, 41, 79, 118), []int64{37, 81, 120, 161, 199, 238}},
		{"validation's batches", numbered("batch # val_loss 0.5", 1, 2, 3, 4, 1, 2, 3, 4), nil},
		{"midnight", append(numbered("Mon Dec 7 23:59 "+line, 1, 2), numbered("Tue Dec 8 00:00 "+line, 3, 4)...), []int64{1, 2, 3, 4}},
		{
			"the global step before the epoch's",
			[]string{"step 1 global_step 1 loss 1\n", "step 2 global_step 2 loss 1\n", "step 3 global_step 3 loss 1\n", "step 4 global_step 4 loss 1\n", "step 1 global_step 7 loss 1\n"},
			[]int64{1, 2, 3, 4, 7},
		},
		{"a loss before more lines", slices.Concat(numbered("iter # of the loader, 0.1 s", 1, 2, 3, 4, 5, 6), numbered(line, 10, 20, 30, 40))[1:], []int64{10, 20, 30, 40}},
	} {
		t.Run(c.name, func(t *testing.T) { printLines(t, c.lines...).want(c.want...) })
	}
}

func TestStepsThatArePrintedInBursts(t *testing.T) {
	good := func(steps ...int) string { return strings.Join(numbered("step # loss 0.5", steps...), "") }
	bad := func(steps ...int) string { return strings.Join(numbered("step # loss nan", steps...), "") }
	printLines(t, good(151, 152, 153), good(154, 155, 156), good(157, 158, 159)).want(151, 153, 156, 159)
	printLines(t, good(1, 2, 3), good(4)+bad(5, 6), bad(7, 8, 9)).want(1, 3, 5, 6, 9)
	printLines(t, good(1)+bad(2, 3), bad(4, 5, 6)).want(1, 2, 3, 6)
	printLines(t, good(1, 2, 3), bad(4)+good(5, 6)).want(1, 3, 6)
	printLines(t, good(1, 100, 101), good(102, 103, 104)).want(101, 104) // the job had no time for those between
}

func TestAPatternPassesOverValidation(t *testing.T) {
	lines := []string{"step 1\n", "step 2\nval step 3\nValidation epoch 1 step 4\n", "val_loss 0.3 step 3\n", "test_train.py step 4\n"}
	follow(t, Options{Pattern: pattern(t, `step (\d+)`)}, lines...).want(1, 2, 3, 4)
	follow(t, Options{Pattern: pattern(t, `val step (\d+)`)}, "val step 3\n", "val step 4\n").want(3, 4)
}

func TestEachSourceGivesItsLoss(t *testing.T) {
	want := []string{"0.5", "NaN", "+Inf", "0.25"}
	each := func(format string) (lines []string) {
		for i, value := range []string{"0.5", "nan", "inf", "0.25"} {
			lines = append(lines, strings.NewReplacer("#", fmt.Sprint(i+1), "$", value).Replace(format))
		}
		return lines
	}
	const bar = "\r 10%|#  | #/40 [00:0#<00:10,  2.50it/s"
	for name, r := range map[string]*rig{
		"a printed line":        printLines(t, each("step # loss $\n")...),
		"a bar":                 printLines(t, each(strings.Replace(bar, "|#", "|█", 1)+", loss=$]")...),
		"lines beside a bar":    printLines(t, each("\r{'loss': $}\nTest: loss 7\n"+strings.Replace(bar, "|#", "|█", 1)+"]")...),
		"a pattern":             follow(t, Options{Pattern: pattern(t, `n=(\d+)`)}, each("n=# loss=$\n")...),
		"JSON Lines":            follow(t, Options{}, each(`{"step": #, "val_loss": 7, "loss": "$"}`+"\n")...),
		"a table":               follow(t, Options{}, append([]string{"step,val_loss,loss\n"}, each("#,7,$\n")...)...),
		"event files":           followEvents(t, ""),
		"another series of one": followEvents(t, "lr"),
	} {
		logtest.Equal(t, name, r.losses, want)
	}
}

func BenchmarkAPrintedLine(b *testing.B) {
	var t textSource
	var line []byte
	for step := 0; b.Loop(); step++ {
		line = fmt.Appendf(line[:0], "2026-01-01 10:00:00 INFO Epoch 1 step %d loss 0.3123 lr 1e-4", step)
		if !t.bars.take(line) {
			t.takeLine(line, true)
		}
	}
}
