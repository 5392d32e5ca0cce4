package formats

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/gpulog/row"
	"github.com/gpuboard/gpuboard/internal/gpulog/timing"
	"github.com/gpuboard/gpuboard/internal/source/nvidia/smicsv"
	"github.com/gpuboard/gpuboard/metric"
)

var (
	driverInBanner = row.LazyRegexp(`(?i)(?:Driver|KMD) Version: (\d[\d.]*)`)
	// taskLabel is what srun --label and pdsh put before each line.
	taskLabel = row.LazyRegexp(`^\s*([\w.-]+):\s*$`)
)

var (
	tableRows = &row.Format{Name: "nvidia-smi's tables", Rank: 2, IsTable: true}
	// tableValues are the table's lines of values alone, as grep leaves them.
	tableValues = &row.Format{Name: "loose lines of nvidia-smi's table", Rank: 4}
)

// An smiTable parses what plain nvidia-smi prints. Under a date and a banner, each
// GPU has two lines of three cells, whose widths vary with the driver:
//
//	|   0  Tesla V100-SXM2...  On   | 00000000:3A:00.0 Off |                    0 |
//	| N/A   39C    P0    64W / 300W |  14778MiB / 32510MiB |      0%      Default |
//
// A job's output may come between the lines, and before one on the same line.
type smiTable struct {
	summary *row.Summary
	emit    func(*row.Row) error
	stamps  *timing.Stamps

	state     smiTableState
	row       row.Row
	looseDate string // nvidia-smi's date, from the end of a line of other text
	date      string // of the table in hand

	banner, driverVersion, cudaVersion string
}

type smiTableState int

const (
	noGPUYet    smiTableState = iota // lines of values may be all that grep has left of the tables
	betweenGPUs                      // a line of values would belong to no GPU
	afterName                        // the row waits for its line of values
	interleaved                      // two tables have mixed, so the next values may be either's
)

func (t *smiTable) read(l row.Line) (bool, error) {
	r, taken := t.parse(l)
	if r == nil {
		return taken, nil
	}
	return true, t.emit(r)
}

// parse reports whether the line is part of a table, and returns a row if it ends one.
func (t *smiTable) parse(l row.Line) (*row.Row, bool) {
	bars := strings.Count(l.Text, "|")
	if bars >= 4 {
		prefix, cells := lastCells(l.Text)
		if t.parseName(l, prefix, cells) {
			return nil, true
		}
		if r, ok := t.parseValues(l, cells); ok {
			return r, true
		}
	}
	text := strings.TrimRight(l.Text, " \t\"")
	switch {
	case strings.HasSuffix(text, "---+"):
		if t.state == afterName || t.state == interleaved {
			t.summary.Skip(row.CutShort, t.row.Line)
		}
		if t.state != noGPUYet {
			t.state = betweenGPUs
		}
		return nil, true
	case bars < 2 || !strings.HasSuffix(text, "|"):
		if date := dateAtEnd(text); date != "" {
			t.looseDate = date
		}
		return nil, false
	case strings.Contains(text, "| NVIDIA-SMI "):
		t.start(text, t.stamps.ForTable())
	case strings.Contains(text, "| MIG devices:"):
		t.summary.NoteOnce("the list of MIG instances is left out; each GPU is read as a whole")
	}
	return nil, t.banner != "" && strings.HasPrefix(strings.TrimSpace(text), "|")
}

// start begins a table. The date that nvidia-smi printed wins over another stamp.
func (t *smiTable) start(banner, stamp string) {
	t.date, t.looseDate = cmp.Or(t.looseDate, stamp), ""
	if banner == t.banner {
		return
	}
	t.banner, t.driverVersion, t.cudaVersion = banner, "", smicsv.CUDAVersion(banner)
	if m := driverInBanner().FindStringSubmatch(banner); m != nil {
		t.driverVersion = m[1]
	}
}

// dateAtEnd returns the date with which text ends, if it is in nvidia-smi's form.
func dateAtEnd(text string) string {
	if len(text) < len(time.ANSIC) || text[len(text)-len(":05 2006")] != ':' {
		return ""
	}
	date := text[len(text)-len(time.ANSIC):]
	if _, err := time.Parse(time.ANSIC, date); err != nil {
		return ""
	}
	return date
}

// lastCells returns the cells between the last four bars, and the text before them.
func lastCells(text string) (prefix string, cells [3]string) {
	prefix = text[:strings.LastIndexByte(text, '|')]
	for i := len(cells) - 1; i >= 0; i-- {
		bar := strings.LastIndexByte(prefix, '|')
		prefix, cells[i] = prefix[:bar], strings.TrimSpace(prefix[bar+1:])
	}
	return prefix, cells
}

// parseName reads a GPU's first line: its index, name and mode, its bus id, and its ECC errors.
func (t *smiTable) parseName(l row.Line, prefix string, cells [3]string) bool {
	number, nameAndMode := cutField(cells[0])
	busID, _ := cutField(cells[1])
	if !row.StartsWithDigit(number) || strings.Count(busID, ":") != 2 || !strings.Contains(busID, ".") {
		return false
	}
	index, err := strconv.Atoi(number)
	if err != nil {
		return false
	}
	if t.state == afterName || t.state == interleaved {
		t.state = interleaved
		return false
	}
	repeatsGPU := t.row.Format == tableRows && index <= t.row.Index && t.date == t.row.Time
	if repeatsGPU && t.looseDate != "" {
		t.start(t.banner, "") // the banner is torn or was filtered out
	} else if t.banner == "" && t.state == noGPUYet {
		t.start("", "")
	}
	t.state, t.row = afterName, newRow(tableRows, l)
	r := &t.row
	r.Index, r.BusID = index, busID
	r.Time, r.Timed, r.DriverVersion, r.CUDAVersion = t.date, t.date != "", t.driverVersion, t.cudaVersion
	if name := strings.TrimSpace(nameAndMode[:max(strings.LastIndexByte(nameAndMode, ' '), 0)]); name != "ERR!" && name != "Unknown Error" {
		r.Name = gpu.CleanName(name)
	}
	if m := taskLabel().FindStringSubmatch(prefix); m != nil {
		r.Host = m[1]
	}
	measureECC.set(r, cells[2])
	return true
}

// parseValues reads a GPU's second line.
func (t *smiTable) parseValues(l row.Line, cells [3]string) (*row.Row, bool) {
	fan, rest := cutField(cells[0])
	temperature, rest := cutField(rest)
	performance, rest := cutField(rest)
	power, limit, _ := strings.Cut(rest, " / ")
	if power == "" || !hasUnit(fan, "%") || !hasUnit(temperature, "C") {
		return nil, false
	}
	switch t.state {
	case noGPUYet:
		t.row = newRow(tableValues, l)
	case afterName:
		t.state = betweenGPUs
	case betweenGPUs, interleaved:
		return nil, false
	}
	r := &t.row
	// One ERR! is a sensor that fails. A GPU that needs a reset has neither a temperature nor a state.
	if temperature == "ERR!" && performance == "ERR!" {
		r.Values, r.Err = metric.Values{}, fmt.Errorf("%w (ERR!)", gpu.ErrLost)
		return r, true
	}
	used, total, _ := strings.Cut(cells[1], " / ")
	load, _ := cutField(cells[2])
	for _, cell := range []struct {
		*measure
		text, unit string
	}{
		{measureFan, fan, "%"}, {measureTemperature, temperature, "C"}, {measurePower, power, "W"}, {measurePowerLimit, limit, "W"},
		{measureUsed, used, "MiB"}, {measureTotal, total, "MiB"}, {measureLoad, load, "%"},
	} {
		if hasUnit(cell.text, cell.unit) { // a number without its unit has been torn
			cell.set(r, cell.text)
		}
	}
	return r, true
}

// hasUnit reports whether a cell ends in the unit, or says that it has no value.
func hasUnit(cell, unit string) bool {
	return strings.HasSuffix(cell, unit) || cell == "N/A" || cell == "ERR!"
}

// cutField returns the first word of text, and the words after it.
func cutField(text string) (field, rest string) {
	field, rest, _ = strings.Cut(text, " ")
	return field, strings.TrimLeft(rest, " ")
}
