package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/compare"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/render/page"
	"github.com/gpuboard/gpuboard/internal/trainer/steps"
)

const htmlHelp = "also write a page that needs no network to this `file`"

// writePage does nothing without a path.
func (p filePath) writePage(draw func(io.Writer) error) error {
	if p == "" {
		return nil
	}
	if logdir.IsEventFile(filepath.Base(string(p))) {
		return usage("--html %s: that is the name of an event file", p)
	}
	var whole bytes.Buffer
	err := draw(&whole)
	if err == nil {
		err = os.WriteFile(string(p), whole.Bytes(), 0o666)
	}
	if err != nil {
		return fmt.Errorf("cannot write the page: %w", err)
	}
	say("wrote %s", p)
	return nil
}

// pageInput leaves out the paths that would tell the page's readers whose it is.
func pageInput(name string, r analysis.Report) page.Input {
	if name == "." || !filepath.IsLocal(name) {
		name = plain.Paths(name)[0]
	}
	r.Warnings = slices.Clone(r.Warnings)
	for i, warning := range r.Warnings {
		r.Warnings[i] = plain.Line(plain.WithoutPaths(warning))
	}
	return page.Input{Name: name, Report: r, Read: time.Now(), Loss: trainersLoss}
}

// trainersLoss reads the loss from the trainer's files, if they lie in the job's logdir.
func trainersLoss(s analysis.Start) (loss page.Series) {
	root, err := filepath.EvalSymlinks(s.Runs[0].Dir)
	if err == nil {
		root, err = filepath.Abs(root)
	}
	if err != nil { // the page then has the loss that was recorded
		return loss
	}
	if parent := filepath.Dir(root); filepath.Base(parent) == "gpu" {
		root = filepath.Dir(parent)
	}
	var trainer frame.Trainer
	if s.Steps != nil {
		trainer = s.Steps.Trainer
	}
	tag, values := steps.Loss(root, trainer)
	// A trainer that writes into the logdir itself is known by the name that this had then.
	if len(values) == 0 && (s.Steps == nil || trainer.Source == frame.FromEvents) {
		tag, values = steps.Loss(root, frame.Trainer{Source: frame.FromEvents, Name: "."})
	}
	for _, v := range values {
		loss.Points = append(loss.Points, page.Point(v))
	}
	loss.Tag = tag
	return loss
}

func pageInputs(inputs []compare.Input) (all []page.Input) {
	for _, in := range inputs {
		all = append(all, pageInput(in.Name, in.Report))
	}
	return all
}
