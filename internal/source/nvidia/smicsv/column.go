// Package smicsv parses what nvidia-smi prints, live or from a saved log. It
// does no I/O.
package smicsv

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gpuboard/gpuboard/metric"
)

// A Role is what a column contributes to a row.
type Role int

// The roles.
const (
	Unknown Role = iota
	Unclear      // a name that people use for several things
	Value
	Reasons // the mask of reasons for which clocks are slowed
	Index
	UUID
	BusID
	Name
	Time
	Date
	Host
	DriverVersion
	MIGMode
	ComputeCapability
	ComputeMode
)

// A field is one of nvidia-smi's, with the other names under which it turns up.
type field struct {
	query   string // as --query-gpu takes it; empty if only logs have it
	role    Role
	metric  metric.Name
	aliases string // as key spells them
}

// The name comes last in a query, since it may hold commas. The mask is asked
// for by its old name, which every driver knows.
var fields = []field{
	{"index", Index, "", "gpu idx id gpu-index gpu-id gpu-idx device device-id gpu-number gpu-no"},
	{"uuid", UUID, "", "gpu-uuid"},
	{"driver_version", DriverVersion, "", ""},
	{"mig.mode.current", MIGMode, "", ""},
	{"compute_cap", ComputeCapability, "", ""},
	{"compute_mode", ComputeMode, "", ""},
	{"utilization.gpu", Value, metric.Load, "load utilization usage gpu-percent volatile-utilization sm-utilization gpu-use gpu-busy gfx-utilization"},
	{"utilization.memory", Value, metric.MemoryBusyPercent, "memory-busy"},
	{"memory.total", Value, metric.MemoryTotalGiB, "total-memory"},
	{"memory.used", Value, metric.MemoryUsedGiB, "used-memory memory-usage memory fb"},
	{"memory.free", Value, metric.MemoryFreeGiB, "free-memory"},
	{"power.draw", Value, metric.PowerW, "power power-usage power-consumption power-draw-average power-draw-instant socket-power"},
	{"enforced.power.limit", Value, metric.PowerLimitW, "power-limit power-cap"},
	{"temperature.gpu", Value, metric.TemperatureC, "temperature gtemp edge-temperature temperature-edge junction-temperature temperature-junction hotspot-temperature temperature-hotspot"},
	{"clocks.sm", Value, metric.ClockSMMHz, "clock-current-sm sm-clock pclk sclk"},
	{"clocks.mem", Value, metric.ClockMemoryMHz, "clock-current-memory memory-clock mclk"},
	{"fan.speed", Value, metric.FanPercent, "fan"},
	{"ecc.errors.uncorrected.volatile.total", Value, metric.ECCErrors, "dbecc"},
	{"clocks_throttle_reasons.active", Reasons, "", "clock-event-reasons-active"},
	{"name", Name, "", "gpu-name product-name device-name model"},
	{"", Value, metric.MemoryUtilization, "memory-full"},
	{"", Value, metric.PCIeRxMiBps, "rxpci pcie-rx"},
	{"", Value, metric.PCIeTxMiBps, "txpci pcie-tx"},
	{"", Value, metric.NVLinkRxMiBps, "nvlink-rx"},
	{"", Value, metric.NVLinkTxMiBps, "nvlink-tx"},
	{"", Value, metric.SMActivePercent, "sm-active sm-activity"},
	{"", Value, metric.SMOccupancyPercent, "sm-occupancy"},
	{"", Value, metric.TensorActivePercent, "tensor-active tensor-activity"},
	{"", Value, metric.FP32ActivePercent, "fp32-active fp32-activity"},
	{"", Value, metric.MemoryBandwidthPercent, "memory-bandwidth dram-active dram-activity"},
	{"", BusID, "", "pci-bus-id bus-id gpu-bus-id"},
	{"", Time, "", "timestamp time datetime date-time time-stamp ts unix-time epoch-time wall-time elapsed elapsed-time"},
	{"", Date, "", "date"},
	{"", Host, "", "host hostname host-name node nodename node-name machine"},
	{"", Unclear, "", "memory-utilization memory-load"},
}

// Query returns the fields that a live reading asks for.
func Query() []string {
	var names []string
	for _, f := range fields {
		if f.query != "" {
			names = append(names, f.query)
		}
	}
	return names
}

// A Column says how to read one cell of each row.
type Column struct {
	Title  string
	Role   Role
	Metric metric.Name // for the role Value
	Unit   string      // as the title gives it, in lower case; often empty

	units []unit // those of the metric, nvidia-smi's first
}

// Lookup interprets a column's title: a field of nvidia-smi, or a
// user's name for it such as "GPU util (%)" or "power_W" whose meaning is plain.
func Lookup(title string) Column {
	c := Column{Title: title}
	name, brackets := title, ""
	if open := strings.IndexAny(title, "[("); open >= 0 {
		name, brackets = title[:open], title[open:]
	}
	w := knownWords(name)
	if w == nil {
		return c
	}
	c.Unit = strings.ToLower(strings.ReplaceAll(strings.Trim(brackets, "[]() "), " ", ""))
	f := find(w)
	if last := len(w) - 1; f == nil && last > 0 && unitWords[w[last]] {
		c.Unit, f = w[last], find(w[:last])
	}
	if f == nil {
		return c
	}
	c.Role, c.Metric = f.role, f.metric
	if c.Role == Index && (c.Unit == "%" || c.Unit == "percent") {
		c.Role, c.Metric = Value, metric.Load // "GPU (%)"
	}
	if c.Role == Value {
		c.units = unitsOf(c.Metric)
		vague := c.Unit == "" && needsUnit[key(withoutGPU(w))]
		if _, ok := c.scale(c.Unit); !ok || vague {
			return Column{Title: title, Role: Unclear}
		}
	}
	return c
}

// needsUnit holds the names that are unclear without a unit. "memory" may be how full
// it is or how busy. Tools give activity as a ratio or a percentage, and traffic in any unit.
var needsUnit = func() map[string]bool {
	m := map[string]bool{}
	for name := range strings.FieldsSeq(`memory memory-usage pcie-rx pcie-tx nvlink-rx nvlink-tx
		sm-active sm-activity sm-occupancy tensor-active tensor-activity fp32-active fp32-activity
		memory-bandwidth dram-active dram-activity`) {
		m[name] = true
	}
	return m
}()

// LookupDmon interprets a column of "nvidia-smi dmon", where two names have
// meanings of their own.
func LookupDmon(title string) Column {
	switch {
	case strings.EqualFold(title, "sm"):
		return Lookup("utilization.gpu")
	case strings.EqualFold(title, "mem"):
		return Lookup("utilization.memory")
	}
	return Lookup(title)
}

// find tries the words as they are, and then without the word "gpu".
func find(w []string) *field {
	return cmp.Or(fieldByKey[key(w)], fieldByKey[key(withoutGPU(w))])
}

func withoutGPU(w []string) []string {
	return slices.DeleteFunc(slices.Clone(w), func(s string) bool { return s == "gpu" })
}

var fieldByKey = func() map[string]*field {
	m := map[string]*field{}
	for i, f := range fields {
		for alias := range strings.FieldsSeq(f.aliases) {
			m[alias] = &fields[i]
		}
		if f.query != "" {
			m[key(slices.Collect(words(f.query)))] = &fields[i]
		}
	}
	return m
}()

func key(words []string) string { return strings.Join(words, "-") }

// vocabulary holds every word of the fields' names.
var vocabulary = func() map[string]bool {
	m := map[string]bool{"gpu": true}
	for k := range fieldByKey {
		for word := range strings.SplitSeq(k, "-") {
			m[word] = true
		}
	}
	return m
}()

// knownWords returns the words of a name, or nil at the first that is neither in
// the vocabulary nor a unit. An import tries every line of a job's output as a
// header, so most names must fail early.
func knownWords(name string) []string {
	var known []string
	for word := range words(name) {
		if !vocabulary[word] && !unitWords[word] {
			return nil
		}
		known = append(known, word)
	}
	return known
}

// words splits a name at punctuation and camelCase, and spells out short forms.
func words(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := name; rest != ""; {
			var word string
			word, rest = cutWord(rest)
			word = strings.ToLower(word)
			if word != "" && !yield(cmp.Or(longForms[word], word)) {
				return
			}
		}
	}
}

// cutWord returns the word with which s begins, if any, and what follows it.
func cutWord(s string) (word, rest string) {
	var previous rune
	for i, r := range s {
		switch {
		case r == '%' && i == 0:
			return "percent", s[1:]
		case r == '%', unicode.IsUpper(r) && unicode.IsLower(previous) && (previous != 'i' || r != 'B'): // MiB is one word
			return s[:i], s[i:]
		case !unicode.IsLetter(r) && !unicode.IsDigit(r):
			_, size := utf8.DecodeRuneInString(s[i:])
			return s[:i], s[i+size:]
		}
		previous = r
	}
	return s, ""
}

var longForms = map[string]string{
	"util": "utilization", "utilisation": "utilization", "mem": "memory", "vram": "memory",
	"temp": "temperature", "pwr": "power", "clocks": "clock", "pct": "percent", "perc": "percent",
}
