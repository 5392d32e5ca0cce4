package gpulog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

// firstSweep returns the values of each GPU in a log's first sample.
func firstSweep(t *testing.T, log, columns string) (gpus []string) {
	o := quiet
	o.Columns = columns
	_, err := readSweeps(strings.NewReader(log), o, func(s *metric.Snapshot) error {
		for _, d := range s.Devices[min(len(gpus), len(s.Devices)):] {
			gpus = append(gpus, strings.TrimSpace(fmt.Sprint(d.Index, " ", d.Values, " ", d.Name)))
		}
		return nil
	})
	logtest.Must(t, err)
	return gpus
}

func TestActivityColumnsGoByTheirNames(t *testing.T) {
	// Every value is small enough to be either a ratio or a percentage.
	const (
		percents = "0 load=100 sm_active_percent=1 tensor_active_percent=0.5 fp32_active_percent=0.25 memory_bandwidth_percent=0.75 sm_occupancy_percent=0.125"
		ratios   = "0 load=100 sm_active_percent=100 tensor_active_percent=50 fp32_active_percent=25 memory_bandwidth_percent=75 sm_occupancy_percent=12.5"
		row      = "\n0,100,1,0.5,0.25,0.75,0.125\n"
		spaced   = "\n0 100 1 0.5 0.25 0.75 0.125\n"
	)
	for log, want := range map[string]string{
		"index,load,sm_active_percent,tensor_active_percent,fp32_active_percent,memory_bandwidth_percent,sm_occupancy_percent" + row: percents,
		"index,load,sm_active [%],Tensor active (%),fp32_active_pct,dram_active [%],SM occupancy %" + row:                            percents,
		"# gpu sm smutil mmaact fp32 dram smocc\n# Idx % GPM:% GPM:% GPM:% GPM:% GPM:%" + spaced:                                     percents,
		"# gpu gract smutil mmaact fp32 dram smocc" + spaced:                                                                         percents,
		"index,load,sm_active,tensor_active,fp32_active,dram_active,sm_occupancy" + row:                                              ratios,
		"gpu,gputl,smact,tenso,fp32a,drama,smocc" + row:                                                                              ratios,
		"#Entity GPUTL SMACT TENSO FP32A DRAMA SMOCC\nID\nGPU " + spaced[1:]:                                                         ratios,
		"gpu,DCGM_FI_DEV_GPU_UTIL,DCGM_FI_PROF_SM_ACTIVE,DCGM_FI_PROF_PIPE_TENSOR_ACTIVE,DCGM_FI_PROF_PIPE_FP32_ACTIVE," +
			"DCGM_FI_PROF_DRAM_ACTIVE,DCGM_FI_PROF_SM_OCCUPANCY" + row: ratios,
		"index,load,SMOCC\n0,100,0.5\n":            "0 load=100 sm_occupancy_percent=50",
		"# gpu sm smocc\n0 100 1\n":                "0 load=100 sm_occupancy_percent=1",
		"index,load,smocc,SM active\n0,100,1,1\n":  "0 load=100",
		"#Entity GRACT GPUTL\nID\nGPU 0 0.25 90\n": "0 load=90",
	} {
		logtest.Equal(t, log, firstSweep(t, log, ""), []string{want})
	}
	logtest.Equal(t, "--columns", firstSweep(t, row, "index,load,SMACT,TENSO,FP32A,DRAMA,SMOCC"), []string{ratios})
}

func TestDcgmiDmon(t *testing.T) {
	logtest.Equal(t, "GPUs in falling order", firstSweep(t, fixture(t, "dcgmi-dmon.log"), ""), []string{
		"0 load=90 sm_active_percent=80 memory_bandwidth_percent=40", "1 load=90 sm_active_percent=81 memory_bandwidth_percent=40",
	})
	const log = `#Entity   DVNAM             POWER    GPUTL  MCUTL  FBUSD  SMACT  PCIRX
ID                           W
GPU 0     NVIDIA H100 80GB  312.500  97     40     2048   N/A    2097152
GPU-I 3   NVIDIA H100       N/A      N/A    N/A    1024   0.500  N/A
`
	logtest.Equal(t, "a name with spaces, and a MIG instance", firstSweep(t, log, ""),
		[]string{"0 load=97 memory_used_gib=2 memory_busy_percent=40 power_w=312.5 pcie_rx_mibps=2 NVIDIA H100 80GB"})
	logtest.Equal(t, "in colour", firstSweep(t, "\x1b[1m#Entity GPUTL\x1b[0m\n\x1b[31mGPU 0\x1b[m 97\n", ""), []string{"0 load=97"})
}
