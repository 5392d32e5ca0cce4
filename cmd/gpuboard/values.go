package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/gpuboard/gpuboard/internal/analysis"
)

// This file holds the types of flags' values. Each is a [pflag.Value].

// A duration is a flag that also takes a bare number, as seconds.
type duration time.Duration

func (d *duration) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	parsed, ok := parseDuration(text)
	if !ok {
		return errors.New("give a time such as 500ms, 30s, 5m or 2h; a bare number is seconds")
	}
	*d = duration(parsed)
	return nil
}

// parseDuration reads what [time.ParseDuration] does, and days and weeks. It refuses a negative time.
func parseDuration(text string) (time.Duration, bool) {
	const day, longest = 24 * time.Hour, 200 * 365 * 24 * time.Hour
	for suffix, unit := range map[string]time.Duration{"d": day, "w": 7 * day} {
		if number, ok := strings.CutSuffix(text, suffix); ok {
			n, err := strconv.ParseFloat(number, 64)
			return time.Duration(min(n*float64(unit), float64(longest))), err == nil && n >= 0
		}
	}
	d, err := time.ParseDuration(text)
	return d, err == nil && d >= 0
}

func (d *duration) String() string {
	if *d == 0 {
		return "0"
	}
	return time.Duration(*d).String()
}

func (*duration) Type() string { return "duration" }

func durationVar(flags *pflag.FlagSet, p *time.Duration, name string, value time.Duration, help string) {
	*p = value
	flags.Var((*duration)(p), name, help)
}

// A filePath is a flag that names a file or a directory.
type filePath string

func (p *filePath) Set(text string) error {
	if strings.HasPrefix(text, "--") {
		return errors.New("the path is missing, as when a variable is not set")
	}
	// A shell leaves the tilde of --logdir=~/runs as it is.
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(text+"/", "~/") {
		text = filepath.Join(home, text[1:])
	}
	*p = filePath(text)
	return nil
}

func (p *filePath) String() string { return string(*p) }

func (*filePath) Type() string { return "string" }

// inRange is false for NaN.
func inRange(value, low, high float64) bool { return value >= low && value <= high }

// An amount is a flag's number that is not negative. Its value is nil until it is set.
type amount struct{ value *float64 }

func (a *amount) Set(s string) error {
	const largest = 1e12
	value, err := strconv.ParseFloat(s, 64)
	if err != nil || !inRange(value, 0, largest) {
		return errors.New("it must be a plain number from 0 to 10^12, such as 2.5")
	}
	a.value = &value
	return nil
}

func (a *amount) String() string {
	if a.value == nil {
		return ""
	}
	return fmt.Sprint(*a.value)
}

func (a *amount) Type() string { return "float" }

// A percent is a flag for a limit, with or without its sign.
type percent struct {
	value   float64
	given   bool
	isShare bool // so it is 100 at most
}

func (p *percent) Set(text string) (err error) {
	p.value, err = strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
	p.given = true
	switch {
	case err != nil, !inRange(p.value, 0, math.MaxFloat64):
		return errors.New("give a percentage of 0 or more, such as 5")
	case p.isShare && p.value > 100:
		return errors.New("give a percentage from 0 to 100")
	}
	return nil
}

func (p *percent) String() string {
	if !p.given {
		return ""
	}
	return strconv.FormatFloat(p.value, 'f', -1, 64)
}

func (*percent) Type() string { return "string" }

// kinds is a flag that lists kinds of finding.
type kinds []string

func (k *kinds) Set(text string) error {
	for kind := range strings.SplitSeq(text, ",") {
		if kind = strings.TrimSpace(kind); kind != anyKind && !slices.Contains(analysis.Kinds, kind) {
			return fmt.Errorf("%q is no kind of finding; give any, or some of %s", kind, strings.Join(analysis.Kinds, ", "))
		}
		*k = append(*k, kind)
	}
	return nil
}

func (k *kinds) String() string { return strings.Join(*k, ",") }

func (*kinds) Type() string { return "string" }

// Between these, no ratio of two step sizes overflows.
const minStepSize, maxStepSize = 1e-15, 1e15

// sizes is a flag that lists positive numbers.
type sizes []float64

func (s *sizes) Set(text string) error {
	for field := range strings.SplitSeq(text, ",") {
		size, err := strconv.ParseFloat(strings.TrimSpace(field), 64)
		if err != nil || !inRange(size, minStepSize, maxStepSize) {
			return errors.New("give a number above 0 for each job, as in 32,64")
		}
		*s = append(*s, size)
	}
	return nil
}

func (s *sizes) String() string {
	return strings.Trim(strings.ReplaceAll(fmt.Sprint([]float64(*s)), " ", ","), "[]")
}

func (*sizes) Type() string { return "string" }
