package steps

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// Each trainer runs five epochs of 500 steps, and prints every 50. In its lines, {e} is the epoch,
// {i} the step within it, {n} the step of the whole run, and {64} or {100} the epoch's samples at that batch size.
func TestTheLinesOfKnownTrainers(t *testing.T) {
	for _, c := range []struct{ name, line, afterEpoch, want string }{
		{"MNIST", "Train Epoch: {e} [{64}/32000 (1%)]\tLoss: 0.31", "Test set: Average loss: 0.04, Accuracy: 98{e}0/10000 (98%)", "160000 item"},
		{"MNIST in hundreds", "Train Epoch: {e} [{100}/50000 (1%)]\tLoss: 0.31", "", "250000 item"},
		{"PyTorch's quickstart in thousands", "loss: 0.31  [{100}0/500000]", "Epoch {e}", "2500000 item"},
		{"PyTorch's quickstart", "loss: 0.31  [{64}/32000]", "Epoch {e}", "160000 item"},
		{"samples beside steps", "Epoch {e} [{64}/32000] step {n} loss 0.31", "", "2500 step"},
		{"PyTorch's CIFAR tutorial", "[{e},   {i}] loss: 0.31", "", "2500 step"},
		{"PyTorch's language model", "| epoch {e} | {i}/  500 batches | lr 5.00 | ms/batch 15.31 | loss 5.31", "| end of epoch {e} | valid loss 5.2", "2500 step"},
		{"nanoGPT", "iter {n}: loss 2.31, time 99.10ms, mfu 30.10%", "step {n}: train loss 2.3, val loss 2.4", "2500 step"},
		{
			"Megatron", " iteration {n}/ 9000 | consumed samples: {64} | lm loss: 2.3E+00 | number of skipped iterations: {e} |",
			" validation loss at iteration {n} | lm loss value: 2.4E+00 |", "2500 step",
		},
		{"GPT-NeoX", " samples/sec: 7.5 | iteration {n}/ 9000 | lm_loss: 2.3E+00 | number of nan iterations: 0 |", "", "2500 step"},
		{
			"fairseq", "INFO | train_inner | epoch 00{e}: {i} / 500 loss=9.2, ups=2.1, num_updates={n}, lr=2e-05",
			"INFO | valid | epoch 00{e} | valid on 'valid' subset | loss 9.3 | num_updates {n}", "2500 step",
		},
		{"timm", "Train: {e} [ {i}/500 ( 10%)]  Loss: 4.3 (4.4)  Time: 0.100s,  640.00/s", "Test: [  20/20]  Time: 0.05  Loss: 4.1", "2500 step"},
		{
			"Detectron2", "[01/02 03:04:05 d2.utils.events]:  eta: 0:01:23  iter: {n}  total_loss: 1.4  loss_cls: 0.7  time: 0.29",
			"[01/02 03:04:05 d2.evaluation.evaluator]: Inference done {e}/50. Dataloading: 0.001 s/iter.", "2500 step",
		},
		{"MMEngine", "mmengine - INFO - Epoch(train) [{e}][{i}/500]  lr: 1.0e-02  loss: 1.5", "mmengine - INFO - Epoch(val) [{e}][20/20]  acc: 0.5", "2500 step"},
		{"MMEngine by iterations", "mmengine - INFO - Iter(train) [ {n}/9000]  lr: 1.0e-02  loss: 1.5", "mmengine - INFO - Iter(val) [20/20]", "2500 step"},
		{"DeepSpeed", "[INFO] [logging.py:96:log_dist] [Rank 0] step={n}, skipped=2, lr=[5e-05], mom=[[0.9, 0.99]]", "", "2500 step"},
		{"DeepSpeed's timer", "[INFO] [timer.py:215:stop] epoch={e}/micro_step={100}/global_step={n}, CurrSamplesPerSec=8.1", "", "2500 step"},
		{"Keras", "{i}/500 [==>...] - ETA: 3s - loss: 0.31", "20/20 [======] - 1s 5ms/step - loss: 0.4", "2500 step"},
		{"Keras with no bar", "", "Epoch {e}/5\n500/500 - 9s - 18ms/step - loss: 0.31 - val_loss: 0.4", "5 epoch"},
		{"Flax", "I0102 03:04:05.678 1399 logging_writer.py:35] [{n}] steps_per_second=1.5, train_loss=3.2", "", "2500 step"},
		{"Transformers on Flax", "Step... ({n} | Loss: 2.3, Learning Rate: 0.001)", "Step... ({n} | Eval Loss: 2.4)", "2500 step"},
		{"MaxText", "completed step: {n}, seconds: 0.51, TFLOP/s/device: 150.2, total_weights: 4096, loss: 2.3", "", "2500 step"},
		{
			"Ultralytics' own bar", "\r\x1b[K  {e}/5  6.7G  1.2  0.5  11  640: 10% ━─── {i}/500 2.8it/s {i}.0s<9.0s",
			"\r\x1b[K  Class  Images  Instances  Box(P  R  mAP50  mAP50-95): 100% ━━━━ 26/26 4.8it/s 5.5s", "2500 step",
		},
		{"Stable-Baselines3", "|    iterations | {n} |\n|    value_loss | 0.3 |", "Eval num_timesteps={n}, episode_reward=9.5 +/- 0.5", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			var lines []string
			add := func(line string, e, i int) {
				lines = append(lines, strings.NewReplacer(
					"{e}", fmt.Sprint(e), "{i}", fmt.Sprint(i), "{n}", fmt.Sprint(500*(e-1)+i), "{64}", fmt.Sprint(64*i), "{100}", fmt.Sprint(100*i),
				).Replace(line)+"\n")
			}
			for e := 1; e <= 5; e++ {
				for i := 50; i <= 500; i += 50 {
					add(c.line, e, i)
				}
				add(c.afterEpoch, e, 500)
			}
			r, got := printLines(t, lines...), ""
			if len(r.steps) > 0 {
				got = fmt.Sprint(r.steps[len(r.steps)-1], " ", r.source.Unit())
			}
			logtest.Equal(t, "the last count", got, c.want)
		})
	}
}
