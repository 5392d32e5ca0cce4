package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"
)

const (
	// judgedLength is a little more than the analysis takes to give any finding.
	judgedLength = 70 * time.Second
	loopLength   = 30 * time.Second
	// The spin is the middle third of its job.
	spinLength = 54 * time.Second
	// The hung job trains for a quarter of its length, and then spins until it is ended.
	hangLength, hangAfter = 100 * time.Second, 20 * time.Second
	speedLength, turns    = 6 * time.Second, 4
)

// checks returns the rows of the table, in the order in which they run.
func checks(comparisons []comparison) (all []check) {
	for _, c := range comparisons {
		agree := c.source + " agrees with " + c.tool
		all = append(all, check{"readings-idle", agree, c.whileIdle}, check{"readings-busy", agree + " under load", c.whileBusy})
	}
	for _, loop := range [][2]string{
		{"healthy", "no line is blamed in a healthy loop"},
		{"after_sync", "the line after .item() is blamed"},
		{"hidden_work", "work that the queue hides is not blamed"},
		{"slow_loader", "a slow loader is blamed with no sync"},
	} {
		name := "lines-" + strings.ReplaceAll(loop[0], "_", "-")
		all = append(all, recorded(loop[1], job{name: name, script: "loops.py " + loop[0], length: loopLength}, judgeLines))
	}
	return append(all,
		recorded("a spinning kernel counts as waiting", job{name: "spin", script: "kernels.py spin", length: spinLength}, judgeSpin),
		check{"hang", "--kill-hung ends a job that spins", tryHang},
		recorded("full load with little work is found, and is no wait", job{name: "tiny-model", script: "kernels.py tiny_model", length: judgedLength}, judgeTinyModel),
		recorded("FP32 products leave the tensor cores unused", job{name: "fp32", script: "kernels.py fp32", length: judgedLength}, judgeFP32),
		recorded("BF16 products raise no finding on efficiency", job{name: "bf16", script: "kernels.py bf16", length: judgedLength}, judgeBF16),
		check{"speed", fmt.Sprintf("gpuboard run costs a step under %d%%", slowdownLimit), trySpeed},
	)
}

// recorded returns a check that runs one job under gpuboard, and judges its report.
func recorded(claim string, j job, judge func(truth, report) result) check {
	return check{j.name, claim, func(ctx context.Context, b *bench) (result, error) {
		t, r, err := b.run(ctx, j)
		if err != nil {
			return result{}, err
		}
		return judge(t, r), nil
	}}
}

func (c comparison) whileIdle(ctx context.Context, b *bench) (result, error) {
	return c.compareInto(ctx, b, "readings-idle")
}

func (c comparison) compareInto(ctx context.Context, b *bench, name string) (result, error) {
	name += "-" + c.tool + ".txt"
	var details strings.Builder
	r := c.run(ctx, &details)
	if r.verdict == failed && details.Len() > 0 {
		r.figures += "; see " + name
	}
	return r, os.WriteFile(b.path(name), []byte(details.String()), 0o666)
}

// whileBusy compares between the job's making of a file, which says that it computes, and that file's removal.
func (c comparison) whileBusy(ctx context.Context, b *bench) (result, error) {
	ended := make(chan error, 1)
	go func() {
		_, _, err := b.run(ctx, job{name: "readings-busy-" + c.source, script: "kernels.py until_told", length: judgedLength, isBare: true})
		ended <- err
	}()
	for tick := time.Tick(100 * time.Millisecond); ; {
		select {
		case err := <-ended:
			return result{failed, "the job ended before the readings were taken"}, err
		case <-tick:
		}
		if _, err := os.Stat(b.path("busy")); err == nil {
			r, err := c.compareInto(ctx, b, "readings-busy")
			return r, cmp.Or(err, os.Remove(b.path("busy")), <-ended)
		}
	}
}

func tryHang(ctx context.Context, b *bench) (result, error) {
	after := b.scaled(hangAfter)
	_, r, err := b.run(ctx, job{name: "hang", script: "kernels.py hang", length: hangLength, flags: []string{"--kill-hung", "--hang-after", after.String()}})
	if err != nil {
		return result{}, err
	}
	return judgeHang(r, b.scaled(hangLength)/4, after), nil
}

// trySpeed goes bare, recorded, recorded, bare and so on, so that a GPU that warms up favours neither.
func trySpeed(ctx context.Context, b *bench) (result, error) {
	paces := map[bool][]float64{}
	for i := range 2 * turns {
		isBare := (i+1)%4 < 2
		t, _, err := b.run(ctx, job{name: fmt.Sprint("speed-", i+1), script: "kernels.py trainer", length: speedLength, isBare: isBare})
		if err != nil {
			return result{}, err
		}
		paces[isBare] = append(paces[isBare], t.SecondsPerStep)
	}
	return judgeSpeed(paces[true], paces[false]), nil
}
