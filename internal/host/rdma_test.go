package host

import (
	"math"
	"testing"
	"testing/fstest"
	"time"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

func TestRDMA(t *testing.T) {
	gap, sysfs := math.NaN(), fstest.MapFS{"mlx5_9/ports/1/counters/port_rcv_data": {Data: []byte("N/A (no PMA)\n")}}
	s, now := Sampler{rdma: rdma{sysfs: sysfs}}, time.Now()
	for _, tt := range []struct {
		what                string
		first, second, sent string // words; 524288 of them in two seconds are 1 MiB/s
		rx, tx              float64
	}{
		{"the first reading", "1000000", "0", "0", gap, gap},
		{"two ports", "1524288", "1048576", "524288", 3, 1},
		{"a reset that the other port outweighs", "0", "9048576", "524288", gap, 0},
		{"after the reset", "524288", "9048576", "524288", 1, 0},
		{"a counter at its end", "524288", "9048576", "4294967295", 0, gap},
		{"a failed read", "", "9048576", "4294967295", gap, gap},
	} {
		for file, words := range map[string]string{
			"mlx5_0/ports/1/counters/port_rcv_data": tt.first, "mlx5_1/ports/1/counters/port_rcv_data": tt.second,
			"mlx5_0/ports/1/counters/port_xmit_data": tt.sent,
		} {
			sysfs[file] = &fstest.MapFile{Data: []byte(words + "\n")}
		}
		now = now.Add(2 * time.Second)
		v := s.Read(now, nil)
		logtest.Equal(t, tt.what, []float64{v.Get(metric.RDMARxMiBps), v.Get(metric.RDMATxMiBps)}, []float64{tt.rx, tt.tx})
	}
}

func TestAMachineWithoutRDMAHasNoSuchCharts(t *testing.T) {
	s, now := Sampler{rdma: rdma{sysfs: fstest.MapFS{}}}, time.Now()
	s.Read(now, nil)
	if v := s.Read(now.Add(time.Second), nil); v.Has(metric.RDMARxMiBps) || v.Has(metric.RDMATxMiBps) {
		t.Errorf("got %v", v)
	}
}
