package smicsv

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/metric"
)

// NoIndex is the index of a row that gives none.
const NoIndex = -1

// A Row is one GPU at one time.
type Row struct {
	metric.Device
	BusID, DriverVersion string
	Date, Time           string // as written
	Host                 string
	MIG                  bool
	Junk                 int // cells that should hold a number, and hold neither that nor a known token
}

// Parse fills r from trimmed cells, one for each column. Of two columns for one
// metric, the first that has a value counts. For commas, see [Column.Number].
func (r *Row) Parse(columns []Column, cells []string, commas bool) {
	*r = Row{}
	r.Index = NoIndex
	for i := range columns {
		c, cell := &columns[i], cells[i]
		if c.Role == Unknown || c.Role == Unclear {
			continue
		}
		if !isToken(cell) {
			r.set(c, cell, commas)
		} else if err := fault(cell); err != nil && !errors.Is(r.Err, gpu.ErrLost) {
			r.Err = err
		}
	}
	if r.Err != nil && errors.Is(r.Err, gpu.ErrLost) {
		r.Values = metric.Values{} // a broken card still prints numbers, and they are wrong
	}
}

func (r *Row) set(c *Column, cell string, commas bool) {
	switch c.Role {
	case Value:
		if value := c.Number(cell, commas); math.IsNaN(value) {
			r.Junk++
		} else if !r.Values.Has(c.Metric) {
			r.Values.Set(c.Metric, value)
		}
	case Reasons:
		if mask, err := strconv.ParseUint(cell, 0, 64); err == nil {
			gpu.SetReasons(&r.Values, mask)
		}
	case Index:
		r.setIndex(cell)
	case UUID:
		r.UUID = cell
	case BusID:
		r.BusID = cell
	case Name:
		r.Name = gpu.CleanName(cell)
	case Time:
		r.Time = cell
	case Date:
		r.Date = cell
	case Host:
		r.Host = cell
	case DriverVersion:
		r.DriverVersion = cell
	case MIGMode:
		r.MIG = strings.EqualFold(cell, "Enabled")
	case ComputeCapability:
		r.ComputeCapability = cell
	case ComputeMode:
		r.ComputeMode = cell
	}
}

// setIndex also takes what people put under "gpu": GPU0, cuda:0, card0, 0.0 or a UUID.
func (r *Row) setIndex(cell string) {
	n, err := strconv.Atoi(cell)
	if err != nil {
		if strings.HasPrefix(cell, "GPU-") && len(cell) > len("GPU-000") {
			r.UUID = cell
			return
		}
		digits := strings.ToLower(cell)
		for _, prefix := range []string{"gpu", "cuda", "card"} {
			digits = strings.TrimPrefix(digits, prefix)
		}
		f := Float(strings.ReplaceAll(strings.TrimLeft(digits, " _:"), ",", "."))
		if f != math.Trunc(f) || f > math.MaxInt32 {
			r.Junk++
			return
		}
		n = int(f)
	}
	if n < 0 {
		r.Junk++
		return
	}
	r.Index = n
}

// isToken reports whether a cell says that there is no value.
func isToken(cell string) bool {
	if cell == "" || cell[0] == '[' {
		return true
	}
	if isDigit(cell[0]) {
		return false
	}
	for _, token := range []string{"-", "N/A", "ERR!", "NA", "NaN", "#N/A", "null", "None", "Not Supported"} {
		if len(cell) == len(token) && strings.EqualFold(cell, token) {
			return true
		}
	}
	return false
}

// fault tells the tokens of a fault from those of a metric that does not exist.
func fault(token string) error {
	switch t := strings.ToLower(token); t {
	case "err!", "[gpu is lost]", "[gpu requires reset]":
		return fmt.Errorf("%w (%s)", gpu.ErrLost, token)
	case "[unknown error]", "[insufficient permissions]":
		return errors.New(strings.Trim(t, "[]"))
	}
	return nil
}
