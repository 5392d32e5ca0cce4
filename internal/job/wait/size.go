package wait

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/gpuboard/gpuboard/metric"
)

// A Size is an amount of memory on one GPU. One of its fields is set.
type Size struct {
	GiB     float64
	Percent float64 // of the GPU's total
}

var (
	sizeSyntax = regexp.MustCompile(`^([0-9.,]+)\s*([a-z%]*)$`)
	thousands  = regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$`)
)

// ParseSize reads "1.5GB", "1.5GiB", "1500 MiB", "8g" or "50%". A lone letter is
// binary, as for Slurm and Docker; GB and MB are decimal.
func ParseSize(text string) (Size, error) {
	bad := fmt.Errorf("%q is no size: write it like 1.5GiB, 1500MiB, 8g or 50%%", text)
	m := sizeSyntax.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if m == nil {
		return Size{}, bad
	}
	digits, unit := strings.Replace(m[1], ",", ".", 1), m[2]
	if thousands.MatchString(m[1]) {
		digits = strings.ReplaceAll(m[1], ",", "")
		if strings.HasPrefix(unit, "g") || unit == "%" {
			return Size{}, fmt.Errorf("the comma in %q could mark decimals or thousands: use a point, or none", text)
		}
	}
	n, err := strconv.ParseFloat(digits, 64)
	switch {
	case err != nil:
		return Size{}, bad
	case unit == "":
		return Size{}, fmt.Errorf("%q needs a unit: %sGiB, %[2]sMiB or %[2]s%%", text, m[1])
	case unit == "%":
		return Size{Percent: n}, Size{Percent: n}.check()
	case len(unit) == 1 && unit != "b":
		unit += "ib"
	}
	bytes, err := humanize.ParseBytes(digits + unit)
	if err != nil {
		return Size{}, bad
	}
	s := Size{GiB: float64(bytes) / (1 << 30)}
	return s, s.check()
}

func (s Size) check() error {
	isAmount := s.GiB > 0 && s.Percent == 0
	isShare := s.GiB == 0 && 0 < s.Percent && s.Percent <= 100
	if isAmount || isShare {
		return nil
	}
	return errors.New("the free memory to wait for must be one amount above 0, and 100% at most")
}

// on returns the size in GiB on a given GPU.
func (s Size) on(d *metric.Device) float64 {
	if s.Percent > 0 {
		return s.Percent / 100 * d.Values.Get(metric.MemoryTotalGiB)
	}
	return s.GiB
}

func (s Size) String() string {
	if s.Percent > 0 {
		return fmt.Sprintf("%g%%", s.Percent)
	}
	return fmt.Sprintf("%.4g GiB", s.GiB)
}
