package main

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/compare"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/render"
	"github.com/gpuboard/gpuboard/internal/render/page"
	"github.com/gpuboard/gpuboard/internal/trainer/steps"
)

type compareFlags struct {
	asJSON, asMarkdown bool
	sameWork           bool
	html               filePath
	stepSizes          []float64
	tags               []string
	failSlower         percent
}

func newCompare() *cobra.Command {
	var flags compareFlags
	cmd := &cobra.Command{
		Use:   "compare BASELINE LOGDIR...",
		Short: "Say whether a change made a job faster",
		Long: `Compare the job under each LOGDIR with the baseline: how fast it is, what
explains the change, and whether that is more than noise.`,
		Example: `  gpuboard compare runs/before runs/after
  gpuboard compare runs/before runs/after --same-work
  gpuboard compare runs/batch32 runs/batch64 --step-size 32,64 --tag loss
  gpuboard compare runs/main runs/change --markdown --fail-slower 5`,
		RunE: action(func(cmd *cobra.Command, dirs []string) error {
			if err := cmp.Or(exclusive(cmd, "json", "markdown"), exclusive(cmd, "same-work", "step-size"), flags.check(dirs)); err != nil {
				return err
			}
			inputs, err := flags.load(dirs)
			if err != nil {
				return err
			}
			c := compare.New(inputs, compare.Options{SameWork: flags.sameWork, Tags: flags.tags})
			if err := flags.print(c); err != nil {
				return err
			}
			if err := flags.html.writePage(func(w io.Writer) error { return page.Comparison(w, c, pageInputs(inputs)) }); err != nil {
				return err
			}
			return failGates(flags.gate(c))
		}),
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.BoolVar(&flags.asJSON, "json", false, "print JSON")
	f.BoolVar(&flags.asMarkdown, "markdown", false, "print Markdown, as for a pull request")
	f.Var(&flags.html, "html", htmlHelp)
	f.BoolVar(&flags.sameWork, "same-work", false, "the jobs did the same work: compare their training times, and not their steps")
	f.Var((*sizes)(&flags.stepSizes), "step-size", "the work in a step of each job, such as its batch size: `N,N,...`")
	f.StringArrayVar(&flags.tags, "tag", nil, "also show the trainer's series with this `tag`, such as its loss")
	f.Var(&flags.failSlower, "fail-slower", "exit with 3 if a job is slower by more than this `percent`, has not finished, or cannot be judged")
	return cmd
}

func (f *compareFlags) check(dirs []string) error {
	switch {
	case len(dirs) < 2:
		return usage("compare takes the baseline's logdir and at least one other, and was given %d", len(dirs))
	case f.stepSizes != nil && len(f.stepSizes) != len(dirs):
		return usage("--step-size takes a number for each of the %d jobs, and was given %d", len(dirs), len(f.stepSizes))
	}
	return nil
}

func (f *compareFlags) load(dirs []string) ([]compare.Input, error) {
	inputs := make([]compare.Input, len(dirs))
	for i, dir := range dirs {
		if err := checkIsRecording(dir); err != nil {
			return nil, err
		}
		bar := newProgress("reading " + plain.Line(dir))
		r, err := recording.Load(dir, bar.warn, bar.set)
		bar.clear()
		if err != nil {
			return nil, err
		}
		inputs[i] = compare.NewInput(dir, r)
		inputs[i].Report.Warnings = bar.warnings
		if f.stepSizes != nil {
			inputs[i].StepSize = f.stepSizes[i]
		}
	}
	for _, tag := range f.tags {
		if err := readTag(inputs, tag); err != nil {
			return nil, err
		}
	}
	for i, name := range plain.Paths(dirs...) { // the comparison is made to be sent
		inputs[i].Name = name
	}
	return inputs, nil
}

// readTag adds a series to the inputs that have it. It fails only if none has.
func readTag(inputs []compare.Input, tag string) error {
	var missing []error
	for _, in := range inputs {
		if err := readSeries(in, tag); err != nil {
			missing = append(missing, err)
		}
	}
	if len(missing) == len(inputs) {
		return missing[0]
	}
	for _, err := range missing {
		warn(err)
	}
	return nil
}

// readSeries adds the trainer's series with a tag to the input.
func readSeries(in compare.Input, tag string) error {
	var trainer frame.Trainer
	if s := in.Report.Jobs[0].Steps; s != nil {
		trainer = s.Trainer
	}
	values, err := steps.Values(in.Name, trainer, tag)
	for _, v := range values {
		in.Series[tag] = append(in.Series[tag], compare.Point{Step: v.Step, Value: analysis.Number(v.Value)})
	}
	return err
}

func (f *compareFlags) print(c compare.Comparison) (err error) {
	if !f.asJSON && !f.asMarkdown {
		_, err = fmt.Print(render.ComparisonText(c, render.Style{Width: width(os.Stdout)}))
		return err
	}
	document := render.ComparisonJSON(c)
	for _, warning := range document.Warnings { // nobody may be reading stdout
		say("warning: %s", warning)
	}
	if f.asJSON {
		return printJSON(document)
	}
	_, err = fmt.Println(render.ComparisonMarkdown(c))
	return err
}

// gate returns why jobs do not pass --fail-slower.
func (f *compareFlags) gate(c compare.Comparison) (reasons []string) {
	if !f.failSlower.given {
		return nil
	}
	refuse := func(how, why string) {
		reasons = append(reasons, fmt.Sprintf("--fail-slower %v %s: %s", &f.failSlower, how, why))
	}
	const notPassed, notJudged = "is not passed", "could not be judged"
	baseline := c.Jobs[0]
	if !baseline.HasFinished() { // what ended it may have slowed it too
		refuse(notJudged, "the baseline "+render.Ending(baseline))
	}
	for _, job := range c.Jobs[1:] {
		switch within, judged := job.Within(f.failSlower.value); {
		case !job.HasFinished():
			refuse(notPassed, render.Ending(job))
		case !judged:
			refuse(notJudged, render.Doubt(baseline, job))
		case !within:
			refuse(notPassed, render.Slowdown(c, job))
		}
	}
	return reasons
}
