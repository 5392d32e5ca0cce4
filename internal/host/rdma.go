package host

import (
	"cmp"
	"io/fs"
	"math"
	"os"
	"strconv"
	"strings"
)

// rdmaWord is the unit of InfiniBand's data counters, in bytes.
const rdmaWord = 4

// An rdma follows the traffic of the machine's InfiniBand and RoCE ports, which
// goes past the kernel's own counters. The zero value reads this machine.
type rdma struct {
	sysfs          fs.FS // /sys/class/infiniband, except in tests
	listed         bool
	received, sent portCounters
}

// portCounters holds the last reading of one counter of each port, by its file.
// It is NaN where there was none.
type portCounters map[string]float64

// read returns the bytes that were moved since the last call. Each is NaN the first
// time, on a machine without ports, and where any port's share is unknown.
func (r *rdma) read() (received, sent float64) {
	if !r.listed {
		r.listed, r.sysfs = true, cmp.Or(r.sysfs, os.DirFS("/sys/class/infiniband"))
		r.received, r.sent = findCounters(r.sysfs, "port_rcv_data"), findCounters(r.sysfs, "port_xmit_data")
	}
	return r.received.growth(r.sysfs), r.sent.growth(r.sysfs)
}

// findCounters lists the ports that have the counter. Some, such as virtual
// functions, have the file and cannot read it.
func findCounters(sysfs fs.FS, name string) portCounters {
	counters := portCounters{}
	files, _ := fs.Glob(sysfs, "*/ports/*/counters/"+name) // the pattern is valid
	for _, file := range files {
		if _, err := readCounter(sysfs, file); err == nil {
			counters[file] = math.NaN()
		}
	}
	return counters
}

// growth judges each port on its own, since in a sum the others' traffic would
// hide one that wraps or is reset.
func (c portCounters) growth(sysfs fs.FS) (bytes float64) {
	if len(c) == 0 {
		return math.NaN()
	}
	for file, last := range c {
		c[file] = math.NaN()
		// The 32-bit counters of old adapters stop at their end.
		if words, err := readCounter(sysfs, file); err == nil && words != math.MaxUint32 {
			c[file] = float64(words)
		}
		bytes += rdmaWord * growth(last, c[file])
	}
	return bytes
}

func readCounter(sysfs fs.FS, file string) (uint64, error) {
	text, err := fs.ReadFile(sysfs, file)
	if err != nil {
		return 0, err
	}
	return strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
}
