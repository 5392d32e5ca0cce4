package steps

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// maxStep is the largest whole number that every JSON reader keeps exact.
const maxStep = 1 << 53

// stepNames are the keys and columns that hold steps, the likeliest first.
var stepNames = []string{
	"global_step", "trainer/global_step", "train/global_step", "step", "_step", "steps", "train_step", "train/step",
	"current_steps", "num_updates", "iteration", "iter",
}

// parseStep reads a whole number, also as "1,200", "1200.0" or in quotes.
func parseStep(text string) (int64, bool) {
	text = strings.ReplaceAll(strings.Trim(text, " \t\",_"), ",", "")
	n, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	return int64(n), err == nil && n >= 0 && n <= maxStep && n == math.Trunc(n)
}

// A Pattern finds the step in a line of text.
type Pattern struct {
	re    *regexp.Regexp
	group int
	// wantsEval says that it names a validation itself, whose lines are otherwise passed over.
	wantsEval bool
}

// ParsePattern reads a regular expression. The step is its group named "step", or else its first.
func ParsePattern(text string) (*Pattern, error) {
	re, err := regexp.Compile(text)
	if err != nil {
		return nil, fmt.Errorf("%w; the syntax is RE2's, as in 'step (\\d+)'", err)
	}
	if re.NumSubexp() == 0 {
		return nil, errors.New("it needs parentheses around the step's number, as in 'step (\\d+)'")
	}
	return &Pattern{re, max(re.SubexpIndex("step"), 1), slices.ContainsFunc(words(text), isEvalWord)}, nil
}

func (p *Pattern) step(line []byte) (int64, bool) {
	if len(line) > maxLine || bytes.IndexByte(line, 0) >= 0 {
		return 0, false
	}
	line = appendClean(nil, line)
	match := p.re.FindSubmatchIndex(line)
	if match == nil || match[2*p.group] < 0 {
		return 0, false
	}
	from, to := match[2*p.group], match[2*p.group+1]
	if !p.wantsEval && countsValidation(line[:from]) {
		return 0, false
	}
	return parseStep(string(line[from:to]))
}

// countsValidation reports whether the last words before a number say that it counts
// a validation, as in "val step 3". In "val_loss 0.2 step 3" they do not.
func countsValidation(before []byte) bool {
	const near = 4                                                  // as in "Validation epoch 1, batch step"
	if _, after, found := bytes.Cut(before, []byte(".py")); found { // a logger's prefix
		before = after
	}
	all := words(string(before))
	all = all[max(len(all)-near, 0):]
	for i, word := range all {
		if isEvalWord(word) && (i+1 == len(all) || !slices.Contains(metricWords, all[i+1])) {
			return true
		}
	}
	return false
}

// jsonLines finds the step in a line that is a JSON object.
type jsonLines struct {
	tag    string // a key that the object must have
	key    string // that holds the step, once one has been seen
	object map[string]json.RawMessage
}

// notNumbers matches what Python's json module writes, though JSON has no such values.
var notNumbers = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`([:,\[] *)(NaN|-?Infinity)`) })

func (j *jsonLines) step(line []byte) (int64, bool) {
	line = bytes.TrimSpace(bytes.TrimPrefix(line, byteOrderMark))
	if !bytes.HasPrefix(line, []byte(`{`)) {
		return 0, false
	}
	if bytes.Contains(line, []byte("NaN")) || bytes.Contains(line, []byte("Infinity")) {
		line = notNumbers().ReplaceAll(line, []byte(`$1"$2"`))
	}
	clear(j.object)
	if json.Unmarshal(line, &j.object) != nil || j.tag != "" && j.object[j.tag] == nil {
		return 0, false
	}
	if j.key == "" {
		keys := slices.Collect(maps.Keys(j.object))
		if i := stepColumn(keys, j.tag); i >= 0 {
			j.key = keys[i]
		}
	}
	return parseStep(string(j.object[j.key]))
}

// stepColumn returns the index of the name that holds steps, or -1. The tag does
// where no usual name is there.
func stepColumn(names []string, tag string) int {
	for _, usual := range stepNames {
		if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, usual) }); i >= 0 {
			return i
		}
	}
	if tag == "" {
		return -1
	}
	return slices.Index(names, tag)
}

var byteOrderMark = []byte("\ufeff")

// A table finds the step in a row of CSV.
type table struct {
	comma      rune
	columns    int
	stepColumn int
	lossColumn int   // or -1
	needed     []int // see trainingColumns
}

// parseHeader returns nil unless the line names a column of steps, and the tag if there is one.
func parseHeader(line []byte, tag string) *table {
	for _, comma := range ",\t;" {
		names := fields(bytes.TrimPrefix(line, byteOrderMark), comma)
		t := &table{comma: comma, columns: len(names), stepColumn: stepColumn(names, tag), lossColumn: lossColumn(names)}
		if t.stepColumn < 0 || tag != "" && !slices.Contains(names, tag) {
			continue
		}
		t.needed = trainingColumns(names, t.stepColumn, tag)
		return t
	}
	return nil
}

// trainingColumns returns the columns of which a training row fills one at least. Lightning
// also logs validation's batches, under a step of their own and with no epoch.
func trainingColumns(names []string, stepColumn int, tag string) (columns []int) {
	if i := slices.Index(names, cmp.Or(tag, "epoch")); i >= 0 {
		return []int{i}
	}
	for i, name := range names {
		if i != stepColumn && !slices.ContainsFunc(words(name), isEvalWord) {
			columns = append(columns, i)
		}
	}
	logsValidationSteps := len(names) > 1 && slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, "_step") })
	if len(columns) == 0 && !logsValidationSteps {
		return []int{stepColumn}
	}
	return columns
}

// lossColumn returns the index of the training loss, or -1. One that is logged with each step is best.
func lossColumn(names []string) int {
	if i := slices.IndexFunc(names, func(name string) bool { return slices.Contains(wholeLosses, strings.ToLower(name)) }); i >= 0 {
		return i
	}
	return slices.IndexFunc(names, IsTrainingLoss)
}

func (t *table) step(line []byte) (n int64, l loss, ok bool) {
	row := fields(line, t.comma)
	if len(row) != t.columns || !slices.ContainsFunc(t.needed, func(i int) bool { return row[i] != "" }) {
		return 0, l, false
	}
	if t.lossColumn >= 0 {
		value, err := strconv.ParseFloat(row[t.lossColumn], 64)
		l = loss{value, err == nil}
	}
	n, ok = parseStep(row[t.stepColumn])
	return n, l, ok
}

func fields(line []byte, comma rune) (row []string) {
	if bytes.IndexByte(line, '"') < 0 { // a csv.Reader would allocate 4 KiB for each line
		row = strings.Split(string(line), string(comma))
	} else {
		r := csv.NewReader(bytes.NewReader(line))
		r.Comma, r.LazyQuotes, r.TrimLeadingSpace = comma, true, comma != '\t'
		row, _ = r.Read() // a bad row has no fields
	}
	for i := range row {
		row[i] = strings.TrimSpace(row[i])
	}
	return row
}
