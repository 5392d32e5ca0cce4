package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/gpulog/wandb"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/render"
	"github.com/gpuboard/gpuboard/internal/render/page"
	"github.com/gpuboard/gpuboard/tfevents"
)

type reportFlags struct {
	asJSON, asMarkdown, all, watches, stacks bool
	html                                     filePath
	price, co2                               amount
	since                                    since
	gates                                    reportGates
}

func newReport() *cobra.Command {
	var flags reportFlags
	cmd := &cobra.Command{
		Use:   "report DIR...",
		Short: "Say where GPU time went",
		Long: `Say where every GPU-second of the recordings under DIR went, live or finished,
which lines lost it, and what to try, the costliest first. Several jobs are
given in one table, by the GPU time that they lost.`,
		Example: `  gpuboard report runs/exp1
  gpuboard report runs/exp1 --watch
  gpuboard report runs lab --since 30d --price 2.50
  gpuboard report runs/exp1 --html exp1.html
  gpuboard report runs/exp1 --json | jq '.findings[].kind'`,
		Args: oneOrMore("DIR"),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(exclusive(cmd, "json", "markdown", "watch"), exclusive(cmd, "json", "markdown", "stacks")); err != nil {
				return err
			}
			if len(args) == 1 { // among several, a shell's * matches other things too
				if err := checkIsRecording(args[0]); err != nil {
					return err
				}
			}
			show := flags.print
			if flags.watches {
				show = flags.watch
			}
			r, err := show(cmd.Context(), args)
			if err != nil {
				return err
			}
			if err := flags.html.writePage(func(w io.Writer) error { return page.Report(w, pageInput(args[0], r)) }); err != nil {
				return err
			}
			return flags.gates.check(r)
		}),
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.BoolVar(&flags.all, "all", false, "list every job, GPU and finding, however many there are")
	f.Var(&flags.since, "since", "leave out the jobs that had ended by this `time`: a date, or an age such as 7d")
	f.BoolVar(&flags.watches, "watch", false, "keep the report fresh until the job has ended")
	f.Var(&flags.html, "html", htmlHelp)
	f.BoolVar(&flags.asJSON, "json", false, "print JSON")
	f.BoolVar(&flags.asMarkdown, "markdown", false, "print Markdown, as for a pull request")
	f.BoolVar(&flags.stacks, "stacks", false, "print the latest Python stack of each rank")
	f.Var(&flags.price, "price", "give the cost, at this `price` for a GPU-hour")
	f.Var(&flags.co2, "co2", "give the carbon, at so many `grams` for a kWh")
	flags.gates.add(cmd)
	return cmd
}

func (f *reportFlags) report(name string, runs []*analysis.Run) analysis.Report {
	return analysis.Options{Now: time.Now(), Name: name, Price: f.price.value, CO2: f.co2.value, Since: f.since.Time}.Report(runs...)
}

func (f *reportFlags) style(roots []string) render.Style {
	style := styleFor(os.Stdout)
	style.All = f.all
	if len(roots) == 1 {
		style.LogDir = roots[0]
	}
	return style
}

func (f *reportFlags) print(_ context.Context, roots []string) (r analysis.Report, err error) {
	bar := newProgress("reading")
	logdirs := recording.Logdirs{Roots: roots, Warn: bar.warn, Progress: bar.set}
	runs, err := logdirs.Read()
	bar.clear()
	if err != nil {
		return r, suggestImport(err, roots[0])
	}
	r = f.report(logdirs.Name(), runs)
	r.Warnings = bar.warnings
	switch {
	case len(r.Jobs) == 0:
		err = f.since.noJob()
	case f.stacks:
		_, err = fmt.Print(render.Stacks(r))
	case f.asJSON:
		err = printJSON(render.JSON(r))
	case f.asMarkdown:
		_, err = fmt.Println(render.Markdown(r))
	default:
		_, err = fmt.Print(render.Text(r, f.style(roots)))
	}
	return r, err
}

// watch returns the last report. It waits for a job that has recorded nothing yet.
func (f *reportFlags) watch(ctx context.Context, roots []string) (r analysis.Report, err error) {
	for _, root := range roots {
		if _, err := logdir.Abs(root); err != nil {
			return r, err
		}
	}
	var warnings []string
	logdirs := recording.Logdirs{Roots: roots, Warn: func(err error) {
		if line := plain.Line(err.Error()); !errors.Is(err, io.ErrUnexpectedEOF) && !slices.Contains(warnings, line) {
			warnings = append(warnings, line)
		}
	}}
	follower := logdirs.Follow()
	err = watch(ctx, func(_ context.Context, room int) (string, bool) {
		runs, err := follower.Read()
		if err != nil {
			return "Waiting for a recording: " + plain.Line(err.Error()) + "\n", false
		}
		if r = f.report(logdirs.Name(), runs); len(r.Jobs) == 0 {
			return "Waiting for a recording: " + f.since.noJob().Error() + "\n", false
		}
		isLive := slices.ContainsFunc(r.Jobs, isRunning)
		if f.stacks {
			return render.Stacks(r), !isLive
		}
		style := f.style(roots)
		if isLive {
			style.Height = room
		}
		text := render.Text(r, style)
		for _, line := range warnings {
			text += "Warning: " + line + "\n"
		}
		r.Warnings = warnings
		return text, !isLive
	})
	return r, err
}

// isRunning reports whether the latest recorder of any of the job's nodes goes on.
func isRunning(j analysis.Job) bool {
	states := map[string]string{}
	for _, run := range j.Starts[len(j.Starts)-1].Runs {
		states[run.Machine] = run.Outcome.State
	}
	return slices.Contains(slices.Collect(maps.Values(states)), analysis.Running)
}

// checkIsRecording refuses a file that is no event file, such as a log that has yet to be imported.
func checkIsRecording(path string) error {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || logdir.IsEventFile(info.Name()) {
		return nil //nolint:nilerr // reading it reports that
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := tfevents.NewReader(file).Next(); err != nil {
		return fmt.Errorf("%s is no event file; if it is a log of GPUs, first run: gpuboard import %s --logdir DIR", path, plain.Shell(path))
	}
	return nil
}

// suggestImport adds to the error for a directory without recordings, if that holds W&B's runs.
func suggestImport(err error, dir string) error {
	if !wandb.HasRuns(dir) {
		return err
	}
	return fmt.Errorf("%w; for W&B's runs there, first run: gpuboard import %s --logdir DIR", err, plain.Shell(dir))
}
