package steps

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/format"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/tfevents"
)

// maxSuggested bounds the tags that an error names.
const maxSuggested = 8

// A Value is a point of one of the trainer's own series.
type Value struct {
	Step  int64
	Value float64
	Time  time.Time // zero in a table
}

// values gathers a series in the order of its steps.
type values []Value

// add forgets the steps that a resumed trainer takes again.
func (vs *values) add(v Value) {
	for len(*vs) > 0 && (*vs)[len(*vs)-1].Step >= v.Step {
		*vs = (*vs)[:len(*vs)-1]
	}
	*vs = append(*vs, v)
}

// Values reads a series from a logdir: from the table or JSON Lines that gave the
// steps, or else from event files. It reads nothing outside the logdir, since a
// later job may have written there under the same name.
func Values(root string, trainer frame.Trainer, tag string) ([]Value, error) {
	name := filepath.FromSlash(trainer.Name)
	hasRows := trainer.Source == frame.FromCSV || trainer.Source == frame.FromJSONLines
	if hasRows && filepath.IsLocal(name) {
		found, err := valuesInRows(filepath.Join(root, name), tag)
		if len(found) > 0 || err != nil && !errors.Is(err, os.ErrNotExist) {
			return found, err
		}
	}
	return valuesInEvents(root, trainer.Name, tag)
}

// valuesInEvents takes the series from the named run if that has it, or else the longest.
func valuesInEvents(root, preferred, tag string) ([]Value, error) {
	ignore := func(error) {} // the report on the same files has warned of their damage
	runs, err := logdir.Find(root, ignore)
	if err != nil {
		return nil, err
	}
	var best values
	var others []string
	reader := logdir.NewReader(runs, nil)
	for _, run := range runs {
		var found values
		_ = reader.Read(run, func(e tfevents.Event) error {
			for _, s := range e.Scalars {
				if s.Tag == tag {
					found.add(Value{e.Step, s.Value, e.WallTime})
				} else if len(others) < maxSuggested && !format.IsOurs(s.Tag) && !slices.Contains(others, s.Tag) {
					others = append(others, s.Tag)
				}
			}
			return nil
		}, ignore)
		if len(found) > 0 && run.Name == preferred {
			return found, nil
		}
		if len(found) > len(best) {
			best = found
		}
	}
	switch {
	case len(best) > 0:
		return best, nil
	case len(others) > 0:
		return nil, fmt.Errorf("there is no tag %q under %s; the tags there include %q", tag, root, others)
	}
	return nil, fmt.Errorf("there is no tag %q under %s; the trainer has to log it there", tag, root)
}

func valuesInRows(path, tag string) (found values, err error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var t *table
	objects := jsonLines{tag: tag}
	lines := bufio.NewReaderSize(file, window)
	for first := true; ; first = false {
		line, err := lines.ReadSlice('\n')
		switch {
		case errors.Is(err, io.EOF): // a line that has not ended may end in half a number
			return found, nil
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case err != nil:
			return nil, err
		}
		line = bytes.TrimRight(line, "\r\n")
		if first {
			t = parseHeader(line, tag)
		}
		var text string
		var step int64
		var ok bool
		if t == nil {
			step, ok = objects.step(line)
			text = string(objects.object[tag])
		} else if step, _, ok = t.step(line); ok {
			text = fields(line, t.comma)[t.needed[0]]
		}
		if value, err := strconv.ParseFloat(strings.Trim(text, `"`), 64); ok && err == nil {
			found.add(Value{Step: step, Value: value})
		}
	}
}
