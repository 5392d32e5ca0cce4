package formats

import (
	"bufio"
	"slices"

	"github.com/gpuboard/gpuboard/internal/source/nvidia/smicsv"
)

// aligned is the delimiter of columns that are set apart by spaces, as dmon's are.
const aligned = ' '

var delimiters = []byte{',', ';', '\t', '|', aligned}

// A dialect is one program's way to write columns.
type dialect struct {
	program string
	// tidy, unless it is nil, makes a row's cells into one plain value for each column.
	tidy func(cells []string, delimiter byte) []string
	// splitsNames says that any cells beyond the header's are parts of the GPU's name.
	splitsNames bool
}

var nvidiaSMI = &dialect{program: "nvidia-smi"}

// A layout says how to read the rows under a header.
type layout struct {
	header    string
	delimiter byte
	columns   []smicsv.Column
	dialect   *dialect
	widest    int // of the last column's cells so far

	cells  []string
	quoted *bufio.Reader
}

// known counts the columns whose titles mean something.
func (l *layout) known() (n int) {
	for i := range l.columns {
		if l.columns[i].Role != smicsv.Unknown {
			n++
		}
	}
	return n
}

// mayHaveCommas reports whether numbers may have a decimal comma.
func (l *layout) mayHaveCommas() bool { return l.delimiter == ';' || l.delimiter == '\t' }

// isWide reports whether a row holds several GPUs side by side.
func (l *layout) isWide() bool {
	indices := l.titles(smicsv.Index)
	return len(slices.Compact(indices)) < len(indices)
}
