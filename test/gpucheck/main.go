// Gpucheck is the hardware check. In about ten minutes it compares gpuboard's readings
// with those of the vendor's tool, and its verdicts with the truth of small PyTorch jobs.
// It prints a table of what held, leaves the recordings, and succeeds only if all of it held.
//
// It needs no Go and no network: just gpuboard beside it, and a Python with PyTorch.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/gpuboard/gpuboard/internal/plain"
)

// A verdict is how a check came out. Only held is a pass.
type verdict string

const (
	held    verdict = "held"
	failed  verdict = "FAILED"
	untried verdict = "UNTRIED" // this machine cannot tell
)

// A result is a verdict, and the figures behind it.
type result struct {
	verdict verdict
	figures string
}

func judge(holds bool, format string, args ...any) result {
	if holds {
		return result{held, fmt.Sprintf(format, args...)}
	}
	return result{failed, fmt.Sprintf(format, args...)}
}

// A check is a row of the table.
type check struct {
	name, claim string
	run         func(context.Context, *bench) (result, error)
}

func main() {
	var b bench
	flag.StringVar(&b.dir, "out", "runs/gpucheck-"+time.Now().Format("20060102-150405"), "new `directory` for the recordings and the table")
	flag.StringVar(&b.python, "python", "python3", "a `Python` that has PyTorch")
	flag.StringVar(&b.gpuboard, "gpuboard", "", "the `binary` to check (default: the one beside gpucheck)")
	flag.Float64Var(&b.scale, "scale", 1, "multiply the jobs' lengths by this `factor`; below 1, some are too short to judge")
	only := flag.String("only", "", "run just the checks whose names match this `regex`")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, &b, *only, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "gpucheck:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, b *bench, only string, out io.Writer) error {
	wanted, err := regexp.Compile(only)
	if err != nil {
		return fmt.Errorf("-only: %w", err)
	}
	comparisons, gpuName, err := openComparisons(ctx)
	if err != nil {
		return err
	}
	if err := b.prepare(ctx); err != nil {
		return err
	}
	rows, notHeld := [][]string{{"check", "verdict", "claim", "measured"}}, 0
	for _, c := range checks(comparisons) {
		if !wanted.MatchString(c.name) {
			continue
		}
		fmt.Fprintf(os.Stderr, "%s: %s\n", c.name, c.claim)
		r, err := c.run(ctx, b)
		switch {
		case ctx.Err() != nil:
			r = result{untried, "interrupted"}
		case errors.Is(err, errNoTorch):
			r = result{untried, err.Error()}
		case err != nil:
			r = result{failed, err.Error()}
		}
		if r.verdict != held {
			notHeld++
		}
		rows = append(rows, []string{c.name, string(r.verdict), c.claim, plain.Line(r.figures)})
	}
	if len(rows) == 1 {
		return fmt.Errorf("-only: no check matches %q", only)
	}

	summary := fmt.Sprintf("%s, with %s\n%s\n\n%s", plain.Line(gpuName), b.describeTorch(), b.version, plain.Table(rows))
	if strings.HasPrefix(gpuName, "Stand-in") {
		summary = "STAND-IN DRIVER: this exercises gpucheck's plumbing, and says nothing about a real GPU.\n\n" + summary
	}
	fmt.Fprintf(out, "\n%s\nThe recordings, the jobs' output and this table are in %s.\n", summary, b.dir)
	if err := os.WriteFile(b.path("summary.txt"), []byte(summary), 0o666); err != nil {
		return err
	}
	if notHeld > 0 {
		return fmt.Errorf("%d of %s did not hold", notHeld, plain.Count(len(rows)-1, "check"))
	}
	return nil
}
