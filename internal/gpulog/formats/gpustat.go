package formats

import (
	"strconv"
	"strings"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/gpulog/row"
	"github.com/gpuboard/gpuboard/internal/gpulog/timing"
)

var gpustatRows = &row.Format{Name: "gpustat's lines", Rank: 3}

// A gpustat parses the lines of that program. The header is optional, and so are
// the fan, the codecs and the power:
//
//	node1  Wed Mar  4 09:00:00 2026  570.10.01
//	[0] NVIDIA L4 | 50°C,  30 %,  80 % (E:   0 %  D:   0 %),   60 /  72 W |  9000 / 23034 MB | ada(8990M)
type gpustat struct {
	summary *row.Summary
	emit    func(*row.Row) error

	row         row.Row
	headerAbove bool // the line above the last row was a header
}

func (g *gpustat) read(l row.Line) (bool, error) {
	r := g.parse(l)
	if r == nil {
		return false, nil
	}
	if g.headerAbove {
		g.summary.Unskip(row.NotARow)
	}
	return true, g.emit(r)
}

// parse returns the row on a line, or nil.
func (g *gpustat) parse(l row.Line) *row.Row {
	if strings.Count(l.Text, "|") < 2 || !strings.Contains(l.Text, " MB") {
		return nil
	}
	cells := strings.SplitN(l.Text, "|", 4)
	if len(cells) < 3 {
		return nil
	}
	number, name, named := strings.Cut(cells[0][strings.LastIndexByte(cells[0], '[')+1:], "] ")
	index, err := strconv.Atoi(number)
	if !named || err != nil || index < 0 {
		return nil
	}
	memory, inMB := strings.CutSuffix(strings.TrimSpace(cells[2]), " MB")
	used, total, _ := strings.Cut(memory, "/")
	temperature, rest, hasTemperature := strings.Cut(cells[1], "C,")
	if !inMB || !hasTemperature {
		return nil
	}

	before := g.row
	g.row = newRow(gpustatRows, l)
	r := &g.row
	r.Program, r.Index = "gpustat", index
	g.headerAbove = readGpustatHeader(r, l.Above)
	if !g.headerAbove && index > before.Index {
		r.Host, r.Time, r.Timed, r.DriverVersion = before.Host, before.Time, before.Timed, before.DriverVersion
	}
	if !strings.HasPrefix(name, "((") { // an error stands in its place
		r.Name = gpu.CleanName(strings.TrimSpace(name))
	}
	// The degree sign comes in many encodings, and old versions print an apostrophe.
	measureTemperature.set(r, strings.TrimRightFunc(temperature, func(c rune) bool { return c < '0' || c > '9' }))
	measureUsed.set(r, used)
	measureTotal.set(r, total)
	load := ""
	for part := range strings.SplitSeq(rest, ",") {
		part, _, _ = strings.Cut(part, "(")
		if watts, ok := strings.CutSuffix(strings.TrimSpace(part), "W"); ok {
			power, limit, _ := strings.Cut(watts, "/")
			measurePower.set(r, power)
			measurePowerLimit.set(r, limit)
		} else {
			measureFan.set(r, load) // of two percentages, the fan's comes first
			load = part
		}
	}
	measureLoad.set(r, load)
	return r
}

// readGpustatHeader reads the host, the time and the driver's version, which two spaces set apart.
func readGpustatHeader(r *row.Row, text string) bool {
	if strings.Contains(text, "|") {
		return false
	}
	host, rest, _ := strings.Cut(strings.TrimSpace(text), "  ")
	time, driver := strings.TrimSpace(rest), ""
	if i := strings.LastIndex(time, "  "); i >= 0 && !strings.Contains(time[i:], ":") {
		time, driver = strings.TrimSpace(time[:i]), time[i+2:]
	}
	if strings.Contains(host, " ") || !timing.IsStamp(time) {
		return false
	}
	r.Host, r.Time, r.Timed = host, time, true
	if row.StartsWithDigit(driver) {
		r.DriverVersion = driver
	}
	return true
}
