package gpu

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/metric"
)

// How far a value may pass the one that bounds it.
const (
	// Sizes and shares are rounded before they get here.
	memoryRounding  = 0.02 // of the total
	percentRounding = 0.5

	// A GPU passes its power limit in short bursts. A draw is impossible only
	// if it is beyond both of these.
	burstFactor = 3
	burstWatts  = 100
)

// descriptions is the catalogue by name. Of a name that several scopes have, it holds the device's.
var descriptions = func() map[metric.Name]*metric.Description {
	byName := map[metric.Name]*metric.Description{}
	for _, d := range slices.Backward(metric.All()) {
		byName[d.Name] = &d
	}
	return byName
}()

// An Impossible is a value that was left out of a reading.
type Impossible struct {
	Name metric.Name
	// Why gives the value and the bound that it broke. It is empty where there is
	// nothing to tell, as for a value that only rests on an impossible one.
	Why string
}

// An impossibleError is the Err of a device from which values were left out. In
// that form the news passes through a caller's wrapper around a source.
type impossibleError struct {
	dropped []Impossible
	other   error // what the device's Err was before; may be nil
}

func (e *impossibleError) Unwrap() error { return e.other }

func (e *impossibleError) Error() string {
	var texts []string
	if e.other != nil {
		texts = append(texts, e.other.Error())
	}
	for _, value := range e.dropped {
		if value.Why != "" {
			texts = append(texts, fmt.Sprintf("left out an impossible %s (%s)", value.Name, value.Why))
		}
	}
	return strings.Join(texts, "; ")
}

// split separates a device's Err into the values that were left out, and the fault if any.
func split(err error) (dropped []Impossible, fault error) {
	if e, ok := err.(*impossibleError); ok { //nolint:errorlint // one that a caller has wrapped is the caller's own
		return e.dropped, e.other
	}
	return nil, err
}

// Dropped reports whether [Complete] has left the named value out of d.
func Dropped(d *metric.Device, name metric.Name) bool {
	dropped, _ := split(d.Err)
	return Includes(dropped, name)
}

// Includes reports whether the named metric is among the dropped values.
func Includes(dropped []Impossible, name metric.Name) bool {
	return slices.ContainsFunc(dropped, func(value Impossible) bool { return value.Name == name })
}

// Complete leaves a reading's impossible values out, names them in its Err, and
// adds the values that follow from the others. A second call changes nothing.
// For a series of readings, a [Checker] knows more.
func Complete(d *metric.Device) {
	if dropped := complete(d, 0); len(dropped) > 0 {
		d.Err = &impossibleError{dropped, d.Err}
	}
}

// CompleteAll makes the GPUs and their instances [Complete].
func CompleteAll(gpus []metric.Device) {
	for _, d := range All(gpus) {
		Complete(d)
	}
}

// complete returns what it and any earlier call have dropped, and leaves only a
// fault in d.Err. The power limit is the highest of earlier readings, or 0.
func complete(d *metric.Device, powerLimit float64) []Impossible {
	c := check{values: &d.Values}
	earlier, fault := split(d.Err)
	c.dropped, d.Err = slices.Clone(earlier), fault
	c.ranges()
	c.power(powerLimit)
	c.memory()
	c.processes(d)
	c.derive(d)
	return c.dropped
}

// A check applies the rules to one set of values.
type check struct {
	values  *metric.Values
	dropped []Impossible
}

func (c *check) drop(name metric.Name, why string) {
	c.values.Set(name, math.NaN())
	if !Includes(c.dropped, name) {
		c.dropped = append(c.dropped, Impossible{name, why})
	}
}

func (c *check) ranges() {
	for name, value := range c.values.All() {
		switch d := descriptions[name]; {
		case value >= d.Range.Min && value <= d.Range.Max:
		case d.Unit == "%" && value > d.Range.Max && value <= d.Range.Max+percentRounding:
			c.values.Set(name, d.Range.Max)
		case name == metric.PowerLimitW && value == 0: // which is how some drivers say "none"
			c.values.Set(name, math.NaN())
		case value < d.Range.Min:
			c.drop(name, fmt.Sprintf("%.6g is below %.7g", value, d.Range.Min))
		default:
			c.drop(name, fmt.Sprintf("%.6g is above %.7g", value, d.Range.Max))
		}
	}
}

func (c *check) power(limit float64) {
	if now := c.values.Get(metric.PowerLimitW); now > limit {
		limit = now
	}
	if draw := c.values.Get(metric.PowerW); limit > 0 && draw > max(burstFactor*limit, limit+burstWatts) {
		c.drop(metric.PowerW, fmt.Sprintf("%.6g W under a limit of %.6g W", draw, limit))
	}
}

func (c *check) memory() {
	v := c.values
	used, free, total := v.Get(metric.MemoryUsedGiB), v.Get(metric.MemoryFreeGiB), v.Get(metric.MemoryTotalGiB)
	switch most := total * (1 + memoryRounding); {
	case total == 0: // which is how some drivers say "unknown"
		for _, name := range []metric.Name{metric.MemoryTotalGiB, metric.MemoryFreeGiB, metric.MemoryUsedGiB} {
			v.Set(name, math.NaN())
		}
	case used > most:
		c.drop(metric.MemoryUsedGiB, fmt.Sprintf("%.4g of %.4g GiB", used, total))
	case free > most:
		c.drop(metric.MemoryFreeGiB, fmt.Sprintf("%.4g of %.4g GiB", free, total))
	case used+free > most:
		c.drop(metric.MemoryFreeGiB, fmt.Sprintf("%.4g of %.4g GiB, with %.4g in use", free, total, used))
	}
	if Includes(c.dropped, metric.MemoryUsedGiB) || Includes(c.dropped, metric.MemoryTotalGiB) {
		// Drivers get free memory by subtraction, so whatever is wrong with it is no news.
		c.dropped = slices.DeleteFunc(c.dropped, func(value Impossible) bool { return value.Name == metric.MemoryFreeGiB })
		c.drop(metric.MemoryFreeGiB, "")
		c.drop(metric.MemoryUtilization, "")
	}
}

// processes makes a size unknown where it is negative, or more than the GPU has.
func (c *check) processes(d *metric.Device) {
	most := descriptions[metric.JobMemoryGiB].Range.Max
	if total := c.values.Get(metric.MemoryTotalGiB); total > 0 {
		most = total * (1 + memoryRounding)
	}
	impossible := func(p metric.Process) bool { return p.MemoryGiB < 0 || p.MemoryGiB > most }
	if !slices.ContainsFunc(d.Processes, impossible) {
		return
	}
	d.Processes = slices.Clone(d.Processes) // the source may still own them
	for i, p := range d.Processes {
		if impossible(p) {
			c.drop(metric.JobMemoryGiB, fmt.Sprintf("%.4g GiB for PID %d", p.MemoryGiB, p.PID))
			d.Processes[i].MemoryGiB = math.NaN()
		}
	}
}

// sharesHostMemory reports whether nothing else explains why a GPU gives no used memory, as with GB10.
func (c *check) sharesHostMemory(d *metric.Device) bool {
	if d.Err != nil || len(d.Instances) > 0 { // a fault, or MIG
		return false
	}
	return !c.values.Has(metric.MemoryUsedGiB) && !Includes(c.dropped, metric.MemoryUsedGiB)
}

func (c *check) derive(d *metric.Device) {
	used, total := c.values.Get(metric.MemoryUsedGiB), c.values.Get(metric.MemoryTotalGiB)
	switch {
	case total > 0 && used >= 0:
		c.values.Set(metric.MemoryUtilization, min(100*used/total, 100))
	case c.sharesHostMemory(d) && len(d.Processes) > 0:
		sum := 0.0
		for _, p := range d.Processes {
			sum += p.MemoryGiB
		}
		c.values.Set(metric.MemoryUsedGiB, sum)
	}
}
