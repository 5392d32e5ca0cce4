package amd

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/metric"
)

// gauges lists the files that hold one number each. Every read of one is a
// message to the firmware, so only load, power and memory busy, which together
// tell work from waiting, are read at every sample.
// pcie_bw is not among them: it sleeps for a second.
var gauges = [...]struct {
	name    metric.Name
	divisor float64
	inHwmon bool
	quick   bool
	parse   func([]byte) (float64, error)
	files   []string // the first that works counts
}{
	{name: metric.Load, divisor: 1, quick: true, parse: parseNumber, files: []string{"gpu_busy_percent"}},
	{name: metric.PowerW, divisor: 1e6, inHwmon: true, quick: true, parse: parseAboveZero, files: []string{"power1_average", "power1_input"}},
	{name: metric.MemoryBusyPercent, divisor: 1, quick: true, parse: parseNumber, files: []string{"mem_busy_percent"}},
	{name: metric.PowerLimitW, divisor: 1e6, inHwmon: true, parse: parseAboveZero, files: []string{"power1_cap"}},
	{name: metric.TemperatureC, divisor: 1e3, inHwmon: true, parse: parseNumber, files: []string{"temp1_input", "temp2_input"}}, // edge, or junction
	{name: metric.ClockSMMHz, divisor: 1e6, inHwmon: true, parse: parseNumber, files: []string{"freq1_input"}},
	{name: metric.ClockMemoryMHz, divisor: 1e6, inHwmon: true, parse: parseNumber, files: []string{"freq2_input"}},
	{name: metric.FanPercent, divisor: 2.55, inHwmon: true, parse: parseNumber, files: []string{"pwm1"}},
}

// parseAboveZero is for power, where a die without a sensor gives 0.
func parseAboveZero(data []byte) (float64, error) {
	n, err := parseNumber(data)
	if n == 0 {
		return math.NaN(), errNoNumber
	}
	return n, err
}

// parseUncorrected reads the lines "ue: N" and "ce: N".
func parseUncorrected(data []byte) (float64, error) {
	return parseNumber([]byte(field(string(data), "ue:")))
}

// A pool is the memory that ROCm allocates from.
type pool string

const (
	vram    pool = "vram"
	gtt     pool = "gtt" // the host's memory, as far as the card may map it
	kfdBank pool = "kfd" // sysfs has no figure, so it is the node's bank and its processes
)

// A card is a PCI device with its sensors. Its partitions share it.
type card struct {
	drmCard
	name       string
	uniqueID   uint64
	integrated bool
	split      bool // into partitions
	pool       pool
	total      float64 // of the pool, in bytes; 0 if unknown

	inHostMemory bool // ROCm's allocations lie in GTT

	status *file
	used   *sensor[float64]
	gauges [len(gauges)]*sensor[float64]
	ecc    []*sensor[float64] // one for each block of the chip
	table  *sensor[table]
	clock  limitClock

	reading cardReading
}

// A cardReading is what a card gave in the present reading.
type cardReading struct {
	suspended bool
	values    metric.Values
	table     table
	err       error
}

// newCard reads what does not change, none of which wakes a suspended card.
func newCard(m Machine, p placement, b *batch) *card {
	c := &card{drmCard: p.card, split: p.partition != whole}
	var hwmon string
	var blocks []string
	var name, revision, id, vramTotal, gttTotal string
	if c.dir != "" {
		hwmon = findHwmon(c.dir)
		blocks = list(filepath.Join(c.dir, "ras"), "")
		c.status = newFile(c.dir, "power/runtime_status", textSize)
		c.status.keepOpen = true
		c.integrated = hwmon != "" && exists(filepath.Join(hwmon, "in1_input")) // Only an APU has a northbridge voltage.
		texts := readTexts(b, c.dir, "product_name", "revision", "unique_id", "mem_info_vram_total", "mem_info_gtt_total")
		name, revision, id, vramTotal, gttTotal = texts[0], texts[1], texts[2], texts[3], texts[4]
	}
	c.name = gpu.CleanName(name)
	if c.name == "" {
		c.name = m.modelName(c.model, revision)
	}
	c.uniqueID, _ = strconv.ParseUint(id, 16, 64)
	c.choosePool(p.memory, bytesIn(vramTotal), bytesIn(gttTotal))

	for i, g := range gauges {
		dir := c.dir
		if g.inHwmon {
			dir = hwmon
		}
		c.gauges[i] = newSensor(g.parse, textSize, dir, g.files...)
		c.gauges[i].quick = g.quick
	}
	for _, block := range blocks {
		if strings.HasSuffix(block, "_err_count") {
			c.ecc = append(c.ecc, newSensor(parseUncorrected, textSize, filepath.Dir(block), filepath.Base(block)))
		}
	}
	c.table = newSensor(parseTable, tableSize, c.dir, "gpu_metrics")
	c.used = newSensor(parseNumber, textSize, c.dir, "mem_info_"+string(c.pool)+"_used")
	c.table.quick, c.used.quick = true, true
	return c
}

func findHwmon(device string) string {
	dirs := list(filepath.Join(device, "hwmon"), "hwmon")
	if i := slices.IndexFunc(dirs, func(dir string) bool { return cmp.Or(readText(dir, "name"), "amdgpu") == "amdgpu" }); i >= 0 {
		return dirs[i]
	}
	return ""
}

func readTexts(b *batch, dir string, names ...string) []string {
	files := make([]*file, len(names))
	for i, name := range names {
		files[i] = newFile(dir, name, textSize)
		b.add(&files[i].task)
	}
	b.run()
	texts := make([]string, len(names))
	for i, f := range files {
		texts[i] = f.text()
	}
	return texts
}

func bytesIn(text string) float64 {
	n, _ := strconv.ParseUint(text, 10, 64)
	return float64(n)
}

// choosePool goes by the size of KFD's memory bank. Where that is unknown, it
// takes the driver's rule, by which an APU uses the larger of its two pools.
func (c *card) choosePool(bank, vramTotal, gttTotal float64) {
	onlyKFDTells := vramTotal == 0 && bank > 0 && !c.integrated // as on an MI300A
	apuOutgrowsVRAM := c.integrated && (bank == 0 || bank > vramTotal)
	switch {
	case c.split, onlyKFDTells:
		c.pool = kfdBank
	case gttTotal > vramTotal && (bank == gttTotal || apuOutgrowsVRAM):
		c.pool, c.total = gtt, gttTotal
	default:
		c.pool, c.total = vram, vramTotal
	}
	c.inHostMemory = c.pool == gtt || c.pool == kfdBank && vramTotal == 0
}

// close closes the files that are read at every sample.
func (c *card) close() {
	if c.status != nil {
		c.status.close()
	}
	for _, s := range c.gauges {
		s.close()
	}
	c.used.close()
	c.table.close()
}

// askStatus begins a reading.
func (c *card) askStatus(b *batch) {
	if c.status != nil {
		b.add(&c.status.task)
	}
}

// askSensors leaves a suspended card's sensors alone, since a read would fail or
// wake it. The driver counts memory without the card.
func (c *card) askSensors(b *batch, detail bool) {
	c.reading = cardReading{suspended: c.status != nil && strings.HasPrefix(c.status.text(), "suspend")}
	if c.pool != kfdBank {
		c.used.ask(b, detail)
	}
	if c.reading.suspended {
		return
	}
	for _, s := range c.gauges {
		s.ask(b, detail)
	}
	for _, s := range c.ecc {
		s.ask(b, detail)
	}
	c.table.ask(b, detail)
}

// collect ends a reading, once the batch has run.
func (c *card) collect(now time.Time) {
	r := &c.reading
	number := func(s *sensor[float64]) float64 {
		n, ok, err := s.value()
		r.err = cmp.Or(r.err, err)
		if !ok {
			return math.NaN()
		}
		return n
	}
	for i, g := range gauges {
		r.values.Set(g.name, number(c.gauges[i])/g.divisor)
	}
	if r.suspended {
		r.values.Set(metric.Load, 0) // The kernel suspends only a card that has no work.
	}
	if used := number(c.used); !math.IsNaN(used) || r.values.Len() > 0 {
		setMemory(&r.values, used, c.total)
	}

	// A sum that lacked a block for a moment would seem to grow afterwards.
	sum, blocks := 0.0, 0
	for _, s := range c.ecc {
		if n := number(s); s.state == proven {
			sum, blocks = sum+n, blocks+1
		}
	}
	if blocks > 0 {
		r.values.Set(metric.ECCErrors, sum)
	}

	t, ok, err := c.table.value()
	r.err = cmp.Or(r.err, err)
	if ok {
		c.collectTable(t, now)
	}
}

func (c *card) collectTable(t table, now time.Time) {
	r := &c.reading
	r.values.Set(metric.EnergyWh, t.joules/3600)
	r.table = t
	if t.hasLimits {
		setLimits(&r.values, t)
	}
	if t.hasTicks {
		c.clock.advance(&r.values, t, now)
	}
	// Counters lose nothing by being read seldom.
	c.table.quick = t.hasLimits || c.split && len(t.dieLoads) > 0
}

// setMemory takes bytes. A total of 0 is unknown.
func setMemory(v *metric.Values, used, total float64) {
	v.Set(metric.MemoryUsedGiB, used/gib)
	if total > 0 {
		v.Set(metric.MemoryTotalGiB, total/gib)
		v.Set(metric.MemoryFreeGiB, max(total-used, 0)/gib)
	}
}

const gib = 1 << 30
