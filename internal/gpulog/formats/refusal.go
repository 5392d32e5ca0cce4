package formats

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/gpuboard/gpuboard/internal/gpulog/row"
)

const (
	nameColumns = "name its columns with --columns, such as timestamp,index,utilization.gpu,memory.used"
	wideRows    = "each row holds several GPUs side by side, which is not read; write one GPU to a row, with its index"
	logWithSMI  = "log with: nvidia-smi --query-gpu=timestamp,index,utilization.gpu,memory.used,memory.total,power.draw --format=csv -l 1"
	logWithAMD  = "log with: amd-smi monitor --watch 1 --csv"

	// maxUnparsed is how many consecutive lines may fit nothing, at the start of a file,
	// before it is refused. A job may print many numbers of its own first.
	maxUnparsed = 100_000
)

// A foreignFormat is the output of a program that is not read.
type foreignFormat struct {
	name   string
	marks  []string // a line of it holds all of these
	kind   foreignKind
	remedy string
}

type foreignKind int

const (
	ofSamples   foreignKind = iota
	ofProcesses             // no list of columns makes its rows into GPUs
	oftenOnce               // a job often prints it once, before the log proper
)

var foreignFormats = []foreignFormat{
	{"nvidia-smi pmon", []string{"#", " gpu ", " pid ", " type "}, ofProcesses, logWithSMI},
	{"nvidia-smi pmon", []string{"gpu,", "pid,", "type,", "sm,"}, ofProcesses, logWithSMI},
	{"nvidia-smi --query-compute-apps", []string{"pid, ", "used_gpu_memory"}, ofProcesses, logWithSMI},
	{"tegrastats", []string{"RAM ", "MB (lfb "}, ofSamples, "its memory and power are those of the whole board, and not of the GPU"},
	{"nvidia-smi -q", []string{"==NVSMI LOG=="}, oftenOnce, logWithSMI},
	{"nvidia-smi -q -x", []string{"<nvidia_smi_log>"}, oftenOnce, logWithSMI},
	{"nvidia-smi stats", []string{", pwrDraw"}, ofSamples, logWithSMI},
	{"gpustat --json", []string{`"query_time":`}, oftenOnce, "log with: gpustat --show-power"},
	{"rocm-smi without --csv", []string{"= Concise Info ="}, oftenOnce, "log with: rocm-smi --showuse --showmeminfo vram --showpower --csv"},
	{"amd-smi without --csv", []string{"GFX_", "GPU ", " POWER "}, oftenOnce, logWithAMD},
	{"amd-smi without --csv", []string{"GFX_ACTIVITY: "}, oftenOnce, logWithAMD},
}

func (f *foreignFormat) refusal() error {
	why := "is not read"
	if f.kind == ofProcesses {
		why = "lists processes and not GPUs"
	}
	return fmt.Errorf("it is the output of %s, which %s; %s", f.name, why, f.remedy)
}

func (f *foreignFormat) matches(text string) bool {
	for _, mark := range f.marks {
		if !strings.Contains(text, mark) {
			return false
		}
	}
	return true
}

// wideHeader matches titles such as gpu0_load and gpu1_load.
var wideHeader = row.LazyRegexp(`(?i)(?:gpu|card|cuda)[ _:]?0.*(?:gpu|card|cuda)[ _:]?1`)

// unparsed holds what the lines before a log's first row say of why there may be none.
type unparsed struct {
	foreign  *foreignFormat
	example  row.Line // the first that looks like a row
	run      int      // how many of the latest lines look like rows
	longLine int
}

func (u *unparsed) note(l row.Line, numeric bool) {
	for i := 0; u.foreign == nil && i < len(foreignFormats); i++ {
		if foreignFormats[i].matches(l.Text) {
			u.foreign = &foreignFormats[i]
		}
	}
	if !numeric {
		u.run = 0
		return
	}
	u.run++
	if u.example.Number == 0 {
		u.example = l
	}
}

func (u *unparsed) noteLong(l row.Line) { u.longLine = cmp.Or(u.longLine, l.Number) }

// isHopeless reports whether to refuse the log without reading on. A live log may never end.
func (u *unparsed) isHopeless(live, columnsGiven bool) bool {
	switch {
	case u.foreign != nil && columnsGiven:
		return u.foreign.kind == ofProcesses
	case live:
		return u.foreign != nil && u.foreign.kind != oftenOnce || u.run > row.MaxEarly
	}
	return u.run > maxUnparsed
}

// WhyNoRows explains a log of which nothing could be read.
func (p *Parser) WhyNoRows() error {
	u, d := &p.unparsed, &p.delimited
	example := fmt.Sprintf("line %d is %.80q", u.example.Number, u.example.Text)
	switch {
	case u.foreign != nil:
		return u.foreign.refusal()
	case p.table.banner != "":
		return errors.New("it holds nvidia-smi's table, but no GPU's lines in it are whole; " + logWithSMI)
	case u.example.Number == 0 && u.longLine > 0:
		return fmt.Errorf("it has no rows, and line %d is longer than %d KiB, which no row is", u.longLine, maxRow>>10)
	case u.example.Number == 0 && d.next != nil && !d.given:
		return errors.New("it has a header, and no rows under it")
	case u.example.Number == 0 && p.summary.Skipped() == 0:
		return errors.New("it is empty")
	case u.example.Number == 0:
		return errors.New("there are no rows from nvidia-smi, gpustat, rocm-smi or amd-smi in it")
	case d.given:
		return fmt.Errorf("no row fits the %d names in --columns; %s", len(cmp.Or(d.current, d.next).columns), example)
	case wideHeader().MatchString(u.example.Above):
		return errors.New(wideRows)
	case d.current == nil && d.next == nil:
		return fmt.Errorf("it has no header that names a metric, and %s; if that line is one GPU's reading, %s", example, nameColumns)
	}
	return fmt.Errorf("no row fits its header, and %s; if that line is one GPU's reading, %s", example, nameColumns)
}
