// Package export writes the scalars of event files as CSV or JSON Lines, and a
// recording's stacks for flame graph tools.
package export

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/tfevents"
)

// Options say what to export, and how.
type Options struct {
	JSON       bool
	Runs, Tags []string // names, in which * stands for any text; none means all
	Terminal   bool     // the output is one, so names lose their control characters
	Warn       func(error)
	Progress   func(done, total int64) // in bytes; may be nil
}

// Write streams every matching scalar under logdir, in the order of the files.
func Write(w io.Writer, root string, o Options) error {
	runs, err := logdir.Find(root, o.Warn)
	if err != nil {
		return err
	}
	wanted := matcher(o.Runs)
	example := runs[len(runs)-1].Name
	runs = slices.DeleteFunc(runs, func(r logdir.Dir) bool { return !wanted(r.Name) })
	e := exporter{Options: o, out: bufio.NewWriterSize(w, 64<<10), wanted: matcher(o.Tags)}
	reader := logdir.NewReader(runs, o.Progress)
	for _, run := range runs {
		e.run, e.heads = run.Name, map[string]string{}
		if err := reader.Read(run, e.event, o.Warn); err != nil {
			return err
		}
	}
	switch {
	case e.rows > 0:
		return e.out.Flush()
	case len(o.Runs)+len(o.Tags) > 0:
		return fmt.Errorf("no scalar matches --run and --tag; they take whole names, such as the run %q, in which * stands for any text", example)
	}
	return errors.New("the event files hold no scalars")
}

func matcher(patterns []string) func(string) bool {
	if len(patterns) == 0 {
		return func(string) bool { return true }
	}
	var parts []string
	for _, p := range patterns {
		parts = append(parts, strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(p, "\ufffd")), `\*`, ".*"))
	}
	return regexp.MustCompile("(?s)^(" + strings.Join(parts, "|") + ")$").MatchString
}

type exporter struct {
	Options
	out          *bufio.Writer
	wanted       func(string) bool
	run          string
	heads        map[string]string // the start of a tag's rows; "" if it is not wanted
	middle, line []byte
	rows         int
}

func (e *exporter) event(event tfevents.Event) error {
	wall := math.NaN()
	if t := event.WallTime; !t.IsZero() {
		wall = float64(t.Unix()) + float64(t.Nanosecond())/1e9
	}
	e.middle = strconv.AppendInt(e.middle[:0], event.Step, 10)
	e.middle = e.number(append(e.middle, e.choose(",", `,"wall_time":`)...), wall)
	e.middle = append(e.middle, e.choose(",", `,"value":`)...)
	for _, s := range event.Scalars {
		head := e.head(s.Tag)
		if head == "" {
			continue
		}
		e.line = e.line[:0]
		if e.rows == 0 && !e.JSON {
			e.line = append(e.line, "run,tag,step,wall_time,value\n"...)
		}
		e.rows++
		e.line = e.number(append(append(e.line, head...), e.middle...), s.Value)
		e.line = append(e.line, e.choose("\n", "}\n")...)
		if _, err := e.out.Write(e.line); err != nil {
			return err
		}
	}
	return nil
}

func (e *exporter) choose(forCSV, forJSON string) string {
	if e.JSON {
		return forJSON
	}
	return forCSV
}

// number writes the float64 that Python gets for the same value.
func (e *exporter) number(b []byte, v float64) []byte {
	switch size := math.Abs(v); {
	case math.IsNaN(v), e.JSON && math.IsInf(v, 0):
		return append(b, e.choose("", "null")...)
	case math.IsInf(v, 0):
		return append(b, strings.TrimPrefix(strings.ToLower(strconv.FormatFloat(v, 'g', -1, 64)), "+")...)
	case size != 0 && (size < 1e-4 || size >= 1e15):
		return strconv.AppendFloat(b, v, 'e', -1, 64)
	}
	return strconv.AppendFloat(b, v, 'f', -1, 64)
}

func (e *exporter) head(tag string) string {
	const maxHeads = 1 << 14
	head, known := e.heads[tag]
	if known {
		return head
	}
	if e.wanted(tag) {
		head = e.format(strings.ToValidUTF8(e.run, "\ufffd"), strings.ToValidUTF8(tag, "\ufffd"))
	}
	if len(e.heads) < maxHeads {
		e.heads[tag] = head
	}
	return head
}

func (e *exporter) format(run, tag string) string {
	if e.Terminal {
		run, tag = plain.Line(run), plain.Line(tag)
	}
	if e.JSON {
		r, _ := json.Marshal(run) // a string cannot fail
		t, _ := json.Marshal(tag)
		return `{"run":` + string(r) + `,"tag":` + string(t) + `,"step":`
	}
	var b strings.Builder
	_ = csv.NewWriter(&b).WriteAll([][]string{{plain.Cell(run), plain.Cell(tag), ""}}) // nor can a Builder
	return strings.TrimSuffix(b.String(), "\n")
}
