package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/tfevents"
)

func TestTheLossIsFoundHoweverTheLogDirIsSpelt(t *testing.T) {
	dir := t.TempDir()
	run := filepath.Join(dir, "renamed", "gpu", "node")
	logtest.Must(t, os.MkdirAll(run, 0o777))
	logtest.Must(t, os.Symlink(run, filepath.Join(dir, "link")))
	for sub, tag := range map[string]string{"": "train/my_loss", "version_0": "its_loss"} {
		events, err := tfevents.Create(filepath.Join(dir, "renamed", sub))
		logtest.Must(t, err)
		logtest.Must(t, events.AddScalar(tag, 1, 1))
		logtest.Must(t, events.Close())
	}
	for trainer, want := range map[frame.Trainer]string{
		{Source: frame.FromEvents, Name: "a"}:           "train/my_loss",
		{Source: frame.FromEvents, Name: "/old/runs/a"}: "train/my_loss",
		{Source: frame.FromEvents, Name: "version_0"}:   "its_loss",
		{Source: frame.FromTqdm}:                        "",
	} {
		for _, spelt := range []string{run, run + "/../node/", filepath.Join(dir, "link")} {
			start := analysis.Start{Runs: []analysis.Summary{{Dir: spelt}}, Steps: &analysis.Steps{Trainer: trainer}}
			logtest.Equal(t, trainer.Name+" from "+spelt, trainersLoss(start).Tag, want)
		}
	}
}
