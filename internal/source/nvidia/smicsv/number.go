package smicsv

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuboard/gpuboard/metric"
)

// Float parses a decimal number. Anything else, and a number too large, is NaN.
func Float(s string) float64 {
	f, err := strconv.ParseFloat(s, 64)
	if err != nil || math.IsInf(f, 0) || strings.ContainsAny(s, "xX_") {
		return math.NaN()
	}
	return f
}

// A unit converts to the catalogue's unit for a metric.
type unit struct {
	name  string
	scale float64
}

// People write MB for what nvidia-smi gives in MiB, and so does its own dmon.
var unitsByCatalogueUnit = map[string][]unit{
	"GiB":   {{"mib", 1.0 / 1024}, {"mb", 1.0 / 1024}, {"gib", 1}, {"gb", 1}, {"bytes", 1.0 / (1 << 30)}, {"b", 1.0 / (1 << 30)}},
	"%":     {{"%", 1}, {"percent", 1}, {"fraction", 100}, {"ratio", 100}},
	"W":     {{"w", 1}, {"watt", 1}, {"watts", 1}, {"mw", 0.001}},
	"°C":    {{"c", 1}, {"°c", 1}, {"celsius", 1}, {"degc", 1}},
	"MHz":   {{"mhz", 1}, {"ghz", 1000}},
	"MiB/s": {{"mb/s", 1}, {"mib/s", 1}, {"mibps", 1}, {"b/s", 1.0 / (1 << 20)}},
	"count": {{"errs", 1}},
}

func unitsOf(name metric.Name) []unit {
	all := metric.All()
	return unitsByCatalogueUnit[all[slices.IndexFunc(all, func(d metric.Description) bool { return d.Name == name })].Unit]
}

// unitWords may end a title, as the unit of a value or of time.
var unitWords = func() map[string]bool {
	m := map[string]bool{}
	for _, units := range unitsByCatalogueUnit {
		for _, u := range units {
			m[u.name] = true
		}
	}
	for word := range strings.FieldsSeq("s sec secs seconds ms us ns utc local iso unix epoch") {
		m[word] = true
	}
	return m
}()

func (c *Column) scale(name string) (float64, bool) {
	if name == "" {
		return c.units[0].scale, true
	}
	for _, u := range c.units {
		if len(u.name) == len(name) && strings.EqualFold(u.name, name) {
			return u.scale, true
		}
	}
	return 0, false
}

// Number reads a cell such as "97", "312.50 W" or "1.234,5" in the catalogue's
// unit. It is NaN where the cell holds none. With commas, the file comes from a
// spreadsheet that may write decimal commas.
func (c *Column) Number(cell string, commas bool) float64 {
	end := len(cell)
	for end > 0 && !isDigit(cell[end-1]) {
		end--
	}
	scale, ok := c.scale(cmp.Or(strings.TrimSpace(cell[end:]), c.Unit))
	if !ok || end == 0 {
		return math.NaN()
	}
	if !commas {
		if value := Float(cell[:end]); !math.IsNaN(value) { // as nvidia-smi prints it
			return value * scale
		}
	}
	native := c.units[0]
	whole := scale == native.scale && (native.name == "mib" || native.name == "mhz")
	return Float(plain(cell[:end], commas, whole)) * scale
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

var groupSpaces = strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "'", "", "’", "")

// plain removes a number's thousands separators and makes its decimal mark a
// point. nvidia-smi gives MiB and MHz whole, so there "19.818" has no decimals.
func plain(s string, commas, whole bool) string {
	s = groupSpaces.Replace(s)
	last := strings.LastIndexAny(s, ".,")
	if last < 0 || !commas && !strings.Contains(s, ",") {
		return s
	}
	head, mark, tail := s[:last], s[last:last+1], s[last+1:]
	isRepeated, isFirstGroup := strings.Contains(head, mark), len(head) <= 3 && head != "0"
	if len(tail) == 3 && (isRepeated || whole && isFirstGroup) {
		return strings.ReplaceAll(s, mark, "")
	}
	return strings.ReplaceAll(head, strings.Trim(".,", mark), "") + "." + tail
}
