package steps

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

func draw(description string, n, total, seconds int) string {
	if description != "" {
		description += ": "
	}
	return fmt.Sprintf("\r%s%3d%%|█▌   | %d/%d [%02d:%02d<00:10,  2.50it/s, loss=0.3]", description, 100*n/total, n, total, seconds/60, seconds%60)
}

// loop draws a bar from 0 to its end, with a chunk for each stride.
func loop(description string, total, stride int) (chunks []string) {
	for n := stride; n <= total; n += stride {
		chunks = append(chunks, draw(description, n, total, n/stride))
	}
	chunks[0] = draw(description, 0, total, 0) + chunks[0]
	return chunks
}

// at gives a bar another rate, or what follows it.
func at(rate string, chunks []string) (changed []string) {
	for _, c := range chunks {
		changed = append(changed, strings.ReplaceAll(c, "2.50it/s", rate))
	}
	return changed
}

// below makes a bar a nested one.
func below(chunks []string) (nested []string) {
	for _, c := range chunks {
		nested = append(nested, strings.ReplaceAll(strings.ReplaceAll(c, "]", "]\x1b[A"), "\r", "\n\r"))
	}
	return nested
}

func TestDrawings(t *testing.T) {
	for line, want := range map[string]string{
		"Epoch [3]:  50%|█████     | 10/20 [1:00:04<00:04,  2.50it/s, loss=0.3]": "Epoch [3]: 10/20 3604",
		"  0%|          | 0/90 [00:00<?, ?it/s]a warning follows":                " 0/90 0",
		" 10%|#         | 2/20 [00:24<03:36, 12.00s/batch]":                      " 2/20 24",
		"train:  10% 2/20 [00:24<03:36, 12.00s/it]":                              "train:  10% 2/20 24",
		"123it [00:10, 12.30it/s]":                                               " 123/0 10",
		"Epoch 0: |          | 7/? [00:01<00:00,  5.00it/s, v_num=0]":            "Epoch 0: |          | 7/0 1",
		"model.bin:  50%|█████     | 220M/440M [00:02<00:02, 110MB/s]":           "",
		"config.json: 100%|██████████| 570/570 [00:00<00:00, 2.10MB/s]":          "",
		"Map:  50%|█████     | 500/1000 [00:01<00:01, 480.00 examples/s]":        "",
		"3/9  2.1G  640: 10% ━╸──── 50/500 2.8it/s 17.9s<2:41":                   "3/9  2.1G  640: 50/500 17",
		"3/9  2.1G  640: 100% ━━━━━━ 87/87 1.3s/it 1:51":                         "3/9  2.1G  640: 87/87 111",
		": 0% ────── 0/500  0.0s":                                                ": 0/500 0",
		"yolo.pt: 50% ━━━─── 2.7/5.4MB 9.1MB/s 0.3s<0.3s":                        "",
		"rich's 50% ━━━─── 5/10 0:00:04":                                         "",
		"INFO 10/20 [12:00:04, rank 0]":                                          "",
		" 50%|█████     | 10/20 [00:04<00:04,  2.5":                              "",
	} {
		got := ""
		if d, ok := parseDrawing([]byte(line)); ok {
			got = fmt.Sprintf("%s %d/%d %d", d.description, d.n, d.total, d.seconds)
		}
		logtest.Equal(t, line, got, want)
	}
}

func TestRoles(t *testing.T) {
	for want, descriptions := range map[role][]string{
		unnamed:  {"", "loss 0.31", "loss 0.31, load time 0.1, 80 samples/s", "lr 0.01 test_auc 0.5", "samples: 640", "loss 0.3 val 0.4"},
		training: {"Epoch 3", "Steps", "train loss 0.3 val loss 0.4", "Epoch 1 samples 640", "Training val_mae=0.3", "Epoch 0 val/f1: nan", "\x1b[32mEpoch 3\x1b[0m", "train samples"},
		chore: {
			"Validation DataLoader 0", "Sanity Checking", "Epoch 3 [val]", "Loading checkpoint shards", "Generating train split",
			"Fetching 4 files", "Map (num_proc=4)", "Writing model shards", "Testing", "val_loader", "val_epoch 3", "val_fold 2", "Val 3", "Validation dice 0.3",
			"\x1b[32mValidation\x1b[0m", "train: Scanning labels/train2017", "\x1b[1mtrain: \x1b[0mCaching images",
			"loss 0.3 [val]", "Class  Images  Instances  Box(P  R  mAP50  mAP50-95)",
		},
	} {
		for _, description := range descriptions {
			logtest.Equal(t, description, labelOf(description).role, want)
		}
	}
}

func TestTheTrainingBarIsTaken(t *testing.T) {
	one := func(s ...string) []string { return []string{strings.Join(s, "")} }
	for _, c := range []struct {
		name   string
		chunks [][]string
		want   []int64
	}{
		{"epochs, among chores", [][]string{
			loop("Loading weights", 900, 100), loop("Epoch 0", 20, 10), loop("Validation", 20, 5), loop("Epoch 1", 20, 10), loop("Testing", 50, 5),
		}, []int64{10, 20, 30, 40}},
		{"no names", [][]string{loop("", 30, 10), loop("", 400, 200), loop("", 30, 10), loop("", 400, 200)}, []int64{10, 20, 30, 40, 50, 60}},
		{"epochs of other lengths", [][]string{loop("Epoch 0", 20, 10), loop("Epoch 1", 30, 10)}, []int64{10, 20, 30, 40, 50}},
		{"nameless epochs of other lengths", [][]string{loop("", 20, 10), loop("", 40, 10), loop("", 30, 10)}, []int64{10, 20, 40, 50, 60, 70, 80, 90}},
		{"a nameless validation of nearly one length", [][]string{
			at("1.20s/it", loop("", 30, 10)), loop("", 28, 14), at("1.20s/it", loop("", 30, 10)), loop("", 28, 14),
		}, []int64{10, 20, 30, 40, 50, 60}},
		{"a validation's result in the words", [][]string{at("2.50it/s, val_mae=0.3", loop("Epoch 0 val_f1 0.3", 30, 10))}, []int64{10, 20, 30}},
		{"a bar of epochs around it", [][]string{
			one(draw("Epoch", 0, 4, 0)), below(loop("", 4, 2)), one(draw("Epoch", 1, 4, 3)), below(loop("", 4, 2)), one(draw("Epoch", 2, 4, 6)),
		}, []int64{2, 4, 6, 8}},
		{"a long evaluation with no name inside it", [][]string{
			loop("", 90, 10)[:2], below(loop("", 600, 100)), loop("", 90, 10)[2:4], below(loop("", 600, 100)),
		}, []int64{10, 20, 30, 40}},
		{"a bar that is not left", [][]string{loop("", 40, 10)[:3], loop("", 40, 10)[:1]}, []int64{10, 20, 30, 50}},
		{"an epoch that is cut short", [][]string{loop("", 900, 10)[:2], loop("", 900, 10)[:2]}, []int64{10, 20, 30, 40}},
		{"a resume", [][]string{one(draw("", 0, 900, 0), draw("", 501, 900, 0)), one(draw("", 502, 900, 1))}, []int64{501, 502}},
		{"no length", [][]string{{"\r0it [00:00, ?it/s]\r7it [00:01,  7.00it/s]", "\r9it [00:02,  7.00it/s]\n\r0it [00:00, ?it/s]\r3it [00:01,  3.00it/s]"}}, []int64{7, 12}},
		{"two ranks", [][]string{
			one(draw("", 0, 9, 0), draw("", 1, 9, 0), draw("", 0, 9, 0), draw("", 5, 9, 4), draw("", 4, 9, 4)),
			one(draw("", 9, 9, 8), draw("", 0, 9, 0), draw("", 9, 9, 8), draw("", 0, 9, 0), draw("", 2, 9, 1)),
		}, []int64{5, 11}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var chunks []string
			for _, part := range c.chunks {
				chunks = append(chunks, part...)
			}
			r := follow(t, Options{}, chunks...)
			r.want(c.want...)
			r.wantSources("tqdm")
		})
	}
}

func TestABarOnIdleGPUsWaits(t *testing.T) {
	r := newRig(t, Options{Files: []string{"log"}})
	r.poll(0)
	second := int64(0)
	for _, c := range loop("", 6000, 100) {
		second++
		path := r.appendFile("log", []byte(strings.ReplaceAll(c, ", loss=0.3", "")))
		logtest.Must(t, os.Chtimes(path, r.at(second), r.at(second)))
		r.Poll(r.at(second), true)
	}
	for _, c := range loop("", 12, 1) {
		second++
		r.print(second, "log", c)
	}
	r.want(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12)
}

// newJob returns a rig whose file "out" stands for the job's output.
func newJob(t *testing.T) *rig {
	r := newRig(t, Options{Trust: PreferNew})
	r.watchOutput()
	return r
}

func (r *rig) watchOutput() {
	r.poll(0)
	path := filepath.Join(r.dir, "out")
	r.texts = append(r.texts, &textSource{textFile: textFile{path: path}, origin: jobOutput, name: path})
}

func TestTheBarOfAShortJobIsTakenAtItsEnd(t *testing.T) {
	r := newJob(t)
	r.print(1, "out", draw("Epoch 0", 4, 900, 0))
	r.print(2, "out", draw("Epoch 0", 8, 900, 1))
	r.want()
	r.Finish(r.at(3))
	r.want(4, 8)
}

func TestLateEventFilesThatCountOtherwiseChangeNothing(t *testing.T) {
	r := newJob(t)
	r.print(10, "out", draw("Epoch 0", 40, 900, 0))
	r.print(20, "out", draw("Epoch 0", 80, 900, 10))
	r.append("a", r.encode("loss", 21, 21, 22, 23)) // four batches make a step
	r.print(30, "out", draw("Epoch 0", 120, 900, 20))
	r.append("a", r.encode("loss", 31, 30, 31))
	r.Finish(r.at(40))
	r.want(40, 80, 120)
	r.wantSources("tqdm")
}

func TestABarWaitsForFilesThatAreExpected(t *testing.T) {
	for source, files := range map[string][2]func(*rig){
		"events": {
			func(r *rig) { r.append("a", r.encode("hp_metric", 1, 0)) },
			func(r *rig) { r.append("a", r.encode("loss", 10, 10, 20)) },
		},
		"csv": {
			func(r *rig) { logtest.Must(t, os.Mkdir(filepath.Join(r.dir, "version_0"), 0o777)) },
			func(r *rig) {
				r.print(110, "version_0/metrics.csv", "epoch,step\n0,10\n")
				r.print(115, "version_0/metrics.csv", "0,20\n")
			},
		},
	} {
		for _, come := range []bool{true, false} {
			r := newJob(t)
			files[0](r)
			r.print(10, "out", draw("Epoch 0", 40, 900, 0))
			r.print(100, "out", draw("Epoch 0", 80, 900, 90))
			r.want()
			if come {
				files[1](r)
				r.poll(120)
				r.print(400, "out", draw("Epoch 0", 120, 900, 390))
				r.want(10, 20)
				r.wantSources(source)
			} else {
				r.poll(400)
				r.want(40, 80)
			}
		}
	}
}

func TestEventsTakeOverFromABarThatHasEnded(t *testing.T) {
	r := newJob(t)
	r.print(10, "out", draw("", 1, 2, 0))
	r.print(20, "out", draw("", 2, 2, 10))
	r.append("a", append(r.encode("loss", 30, 50), r.encode("loss", 60, 100)...))
	r.poll(60)
	r.want(1, 2, 50, 100)
	r.wantSources("tqdm", "events")
	logtest.Equal(t, "restarts of the axis", r.restarts, 1)
}
