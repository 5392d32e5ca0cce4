//go:build linux && cgo && !nonvml

package nvml

/*
static int get_metrics(void *function, void *query) { return ((int (*)(void *))function)(query); }
*/
import "C"

import (
	"math"
	"unsafe"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuboard/gpuboard/metric"
)

// A gpmQuery calls nvmlGpmMetricsGet directly. go-nvml allocates and copies the 19 KB argument
// at each call, which for eight GPUs would be half of all that a recording allocates.
type gpmQuery struct {
	function unsafe.Pointer
	argument *gpmArgument
}

// A gpmArgument is the driver's nvmlGpmMetricsGet_t. It holds C's pointers as integers, so
// that neither cgo nor the garbage collector has to look through it.
type gpmArgument struct {
	version, count uint32
	older, newer   uintptr
	metrics        [nvml.GPM_METRIC_MAX]gpmMetric
}

type gpmMetric struct {
	id, status uint32
	value      float64
	_          [3]uintptr // its names and its unit
}

// This stops compiling if go-nvml's layout changes.
var _ [unsafe.Sizeof(nvml.GpmMetric{})]byte = [unsafe.Sizeof(gpmMetric{})]byte{}

// gpmQuery returns the query that all GPUs share.
func (l *library) gpmQuery() *gpmQuery {
	if l.query == nil {
		l.query = &gpmQuery{findFunction("nvmlGpmMetricsGet"), new(gpmArgument)}
	}
	return l.query
}

// between sets the activity between two samples, as far as the driver gives it.
func (q *gpmQuery) between(older, newer nvml.GpmSample, v *metric.Values) {
	arg := q.argument
	arg.version, arg.count = nvml.GPM_METRICS_GET_VERSION, uint32(len(activityMetrics))
	arg.older, arg.newer = rawHandle(older), rawHandle(newer)
	for i, m := range activityMetrics {
		arg.metrics[i] = gpmMetric{id: uint32(m.id), value: math.NaN()}
	}
	if nvml.Return(C.get_metrics(q.function, unsafe.Pointer(arg))) != nvml.SUCCESS {
		return
	}
	for i, m := range activityMetrics {
		if nvml.Return(arg.metrics[i].status) == nvml.SUCCESS {
			v.Set(m.name, arg.metrics[i].value)
		}
	}
}
