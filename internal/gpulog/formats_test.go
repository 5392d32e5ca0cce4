package gpulog

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

func fixture(t testing.TB, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	logtest.Must(t, err)
	return string(data)
}

// lines joins n formatted texts.
func lines(n int, text func(i int) string) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(text(i))
	}
	return b.String()
}

// smiTable is a table of two GPUs, at a second after 10:00.
func smiTable(second int) string {
	const border = "+-------------------------------+----------------------+----------------------+\n"
	return fmt.Sprintf("Fri Jun 13 10:00:%02d 2025       \n", second) + border +
		"| NVIDIA-SMI 470.57.02    Driver Version: 470.57.02    CUDA Version: 11.4     |\n" +
		"|   0  Tesla V100-SXM2...  On   | 00000000:3A:00.0 Off |                    0 |\n" +
		"| N/A   61C    P0   290W / 300W |   9000MiB / 32510MiB |     97%      Default |\n" + border +
		"|   1  Tesla V100-SXM2...  On   | 00000000:3B:00.0 Off |                    0 |\n" +
		"| N/A   40C    P0    70W / 300W |    512MiB / 32510MiB |      5%      Default |\n" + border
}

func tableSweeps(seconds ...int) string {
	return lines(len(seconds), func(i int) string {
		return fmt.Sprintf("Jun 13 10:00:%02d | 0: 97 9000 290 | 1: 5 512 70\n", seconds[i])
	})
}

func gpustatSweep(second int) string {
	return fmt.Sprintf("node1      Fri Jun 13 10:00:%02d 2025  570.10.01\n", second) +
		"[0] NVIDIA L40 | 61°C,  97 %,  290 / 300 W |  9000 / 46068 MB | ada(8990M)\n" +
		"[1] NVIDIA L40 | 40°C,   5 %,   70 / 300 W |   512 / 46068 MB |\n"
}

func rocmSweep(second int) string {
	return fmt.Sprintf("Fri Jun 13 10:00:%02d UTC 2025\nWARNING: AMD GPU device(s) is/are in a low-power state. Check power control/runtime_status\n\n", second) +
		"device,Device ID,Average Graphics Package Power (W),GPU use (%),GFX Activity,VRAM Total Memory (B),VRAM Total Used Memory (B)\n" +
		"card0,0x740f,290.0,97,203885505,68702699520,9437184000\ncard1,0x740f,70.0,5,1885505,68702699520,536870912\n"
}

func loop(sweep func(second int) string) string {
	return lines(3, func(i int) string { return sweep(10 * i) })
}

// eachSweep repeats a text with a second in it.
func eachSweep(format string) string {
	return loop(func(second int) string { return fmt.Sprintf(format, second) })
}

func prefixed(prefix, log string) string {
	return prefix + strings.ReplaceAll(strings.TrimSuffix(log, "\n"), "\n", "\n"+prefix) + "\n"
}

const (
	twoRows   = "utilization.gpu [%%], memory.used [MiB], power.draw [W]\n97 %%, 9000 MiB, 290 W\n5 %%, 512 MiB, 70 W\n"
	jobOutput = "2025-06-13 10:00:01,512 INFO epoch 1, step 20, loss 0.5\n[rank0] memory, power and load\n{\"load\": 3, \"power\": 4}\nmemory\n 5%|#  | 1/20 [00:01<00:19]\n"
)

// programs holds the same three sweeps, as each program prints them.
var programs = map[string]string{
	"tables":                  loop(smiTable),
	"tables with CRLF":        replace(loop(smiTable), "\n", "\r\n"),
	"tables amid output":      replace(loop(smiTable), "\n", "\n"+jobOutput),
	"tables after much":       strings.Repeat(jobOutput, 3000) + strings.Repeat("x", 100_000) + "\n" + loop(smiTable),
	"tables under srun -l":    prefixed("0: ", loop(smiTable)),
	"tables, pasted":          prefixed("    ", strings.Join(strings.FieldsFunc(loop(smiTable), func(r rune) bool { return r == ' ' }), " ")),
	"tables from a web page":  replace(loop(smiTable), " ", "\u00a0"),
	"tables after a query":    "name, memory.total [MiB]\nTesla V100, 32510 MiB\nTesla V100, 32510 MiB\n" + loop(smiTable),
	"tables without banners":  replace(loop(smiTable), "NVIDIA-SMI", ""),
	"tables cut at the start": smiTable(0)[40:] + loop(smiTable),
	"tables cut at the end":   loop(smiTable) + smiTable(30)[:330],
	"tables through grep":     eachSweep("Fri Jun 13 10:00:%02d UTC 2025\n| N/A   61C    P0   290W / 300W |   9000MiB / 32510MiB |     97%%      Default |\n| N/A   40C    P0    70W / 300W |    512MiB / 32510MiB |      5%%      Default |\n"),

	"gpustat":                 loop(gpustatSweep),
	"gpustat amid output":     replace(loop(gpustatSweep), "|\n", "|\n"+jobOutput),
	"gpustat of 2017":         replace(loop(gpustatSweep), "°", "'", "  570.10.01", ""),
	"gpustat on Windows":      replace(loop(gpustatSweep), "°", "\xb0", "Fri Jun 13", "2025-06-13", " 2025  ", "  "),
	"gpustat with everything": replace(loop(gpustatSweep), "C,", "C,  30 %,", " %,  ", " % (E:   1 %  D:   2 %),  ", "M)\n", "M)\n └─ 4101 ( 100%,  4GB): python train.py\n"),
	"gpustat in colour":       replace(loop(gpustatSweep), "node1", "\x1b[1m\x1b[37mnode1\x1b[m", "[0]", "\x1b[36m[0]\x1b(B\x1b[m", "97 %", "\x1b[1m\x1b[32m97 %\x1b[0;10m", "\n", "\x1b[K\n"),
	"gpustat under date":      replace(loop(gpustatSweep), "node1      ", "", "2025  570.10.01", "UTC 2025"),

	"rocm-smi": loop(rocmSweep),
	"rocm-smi, called twice": eachSweep("17498088%02d\ndevice,Current Socket Graphics Package Power (W),GPU use (%%)\ncard0,290,97\ncard1,70,5\n" +
		"device,VRAM Total Used Memory (B)\ncard0,9437184000\ncard1,536870912\n"),
	"rocm-smi, own header": "ts,card,gpu_use_percent,gfx_activity,vram_used_bytes,power_w\n" +
		eachSweep("17498088%02d,card0,97,87772295,9437184000,290\n17498088%02[1]d,card1,5,62261443,536870912,70\n17498088%02[1]d,\n"),
	"amd-smi monitor": "timestamp,gpu,xcp,power_usage,hotspot_temperature,memory_temperature,gfx_clk,gfx,mem,encoder,decoder,vram_used,vram_total\n" +
		eachSweep("17498088%02d,0,0,290,61,50,2100,97,40,N/A,0,9000,196592\n17498088%02[1]d,1,0,70,40,35,130,5,0,N/A,0,512,196592\n"),
	"amd-smi monitor in GiB": "timestamp,gpu,power_usage,gfx,vram_used,vram_total\n" +
		eachSweep("17498088%02d,0,290,97,8.7890625,192.0\n17498088%02[1]d,1,70,5,0.5,192.0\n"),
	"own header in bytes": "ts,card,gpu_use,power,vram_used,vram_total\n" +
		eachSweep("17498088%02d,card0,97,290,9437184000,68702699520\n17498088%02[1]d,card1,5,70,536870912,68702699520\n"),
	"amd-smi metric": eachSweep("timestamp,gpu,gfx_activity,umc_activity,vcn_activity,socket_power,edge,hotspot,mem,total_vram,used_vram\r\n" +
		"17498088%02d,0,97,40,\"[0, 'N/A']\",290,N/A,61,50,196592,9000\r\n17498088%02[1]d,1,5,0,\"[0, 'N/A']\",70,N/A,40,35,196592,512\r\n\r\n"),

	"%date% %time%":            eachSweep("Fri 06/13/2025 10:00:%02d.00 \r\n" + twoRows),
	"%date% %time% in Germany": eachSweep("13.06.2025 10:00:%02d,00\r\n" + twoRows),
	"%date% %time% in China":   eachSweep("2025/06/13 周五 10:00:%02d.00\r\n" + twoRows),
	"%date%, then %time%":      eachSweep("Fri 06/13/2025\n10:00:%02d.00\n" + twoRows),
	"%time%, then %date%":      eachSweep("10:00:%02d.00\nFri 06/13/2025\n" + twoRows),
	"%date% in a column":       "date,time,gpu,load,memory.used,power\n" + eachSweep("Fri 06/13/2025,10:00:%02d.00,0,97,9000,290\nFri 06/13/2025,10:00:%02[1]d.00,1,5,512,70\n"),
	"%date% %time% in Dutch":   eachSweep("vr 13-06-2025 10:00:%02d,00\r\n" + twoRows),
	"%date% - %time%":          eachSweep("[Fri 06/13/2025 - 10:00:%02d.00]\r\n" + twoRows),
	"%date% %time% in India":   eachSweep("13-Jun-25 10:00:%02d.00\r\n" + twoRows),
	"Get-Date":                 eachSweep("\r\nFriday, June 13, 2025 10:00:%02d AM\r\n" + twoRows),
	"date in Britain":          eachSweep("Fri 13 Jun 10:00:%02d GMT 2025\n" + twoRows),
	"date in a ruled line":     eachSweep("===== Fri Jun 13 10:00:%02d UTC 2025 =====\n" + twoRows),
	"date with a label":        eachSweep("Timestamp: 2025-06-13 10:00:%02d\nTime: 0:01:23\n" + twoRows),
	"output above the header":  "7, 8, 9\n13.06.2025 10.00,25,1\n" + eachSweep("17498088%02d\n"+twoRows),
	"rows amid output":         replace(eachSweep("17498088%02d\n"+twoRows), " W\n", " W\nEpoch 3, 45, 12\n[INFO] at, 4, 5\n7, 8, 9\n"+jobOutput),
}

func TestEveryProgramGivesTheSame(t *testing.T) {
	for name, log := range programs {
		t.Run(name, func(t *testing.T) {
			got, _, err := read(log, Options{})
			logtest.Must(t, err)
			logtest.Equal(t, "sweeps", got, tableSweeps(0, 10, 20))
		})
	}
}

// devices gives all that is known of each GPU in each sweep.
func devices(t *testing.T, log string) (all []string) {
	_, err := readSweeps(strings.NewReader(log), quiet, func(s *metric.Snapshot) error {
		for _, d := range s.Devices {
			text := fmt.Sprintf("%s/%s %d %q", s.DriverVersion, s.CUDAVersion, d.Index, d.Name)
			for name, value := range d.Values.All() {
				text += fmt.Sprintf(" %s=%.4g", name, value)
			}
			all = append(all, text)
		}
		for _, e := range s.Events {
			all = append(all, e.Message)
		}
		return nil
	})
	logtest.Must(t, err)
	return all
}

func TestTablesOfEveryDriver(t *testing.T) {
	logtest.Equal(t, "devices", devices(t, fixture(t, "tables.log")), []string{
		`352.99/ 0 "GeForce GTX 108..." load=99 memory_utilization=90.91 memory_used_gib=10 power_w=241 temperature_c=84 fan_percent=100 memory_total_gib=11 power_limit_w=250`,
		`352.99/ 1 "A100-SXM4-40GB" memory_utilization=1.25 memory_used_gib=0.5 temperature_c=36 memory_total_gib=40`,
		`456.71/11.1 0 "GeForce GTX 108..." load=98 memory_utilization=90.91 memory_used_gib=10 temperature_c=83 memory_total_gib=11 power_limit_w=250`,
		`456.71/11.1 1 "A100-SXM4-40GB" load=12 memory_utilization=2.5 memory_used_gib=1 power_w=55 temperature_c=37 ecc_errors=0 memory_total_gib=40 power_limit_w=400`,
		`610.43.02/13.3 0 ""`,
		`610.43.02/13.3 1 "NVIDIA A100-SXM4-40GB" memory_utilization=5 memory_used_gib=2 power_w=74 temperature_c=39 memory_total_gib=40 power_limit_w=400`,
		"GPU 0: the driver has lost it (ERR!)",
	})
}

func TestEveryValueOfOtherPrograms(t *testing.T) {
	for log, want := range map[string]string{
		"[0] NVIDIA L4 | 50°C,  30 %,  80 % (E:   1 %  D:   2 %),   60 /  72 W |  1024 /  4096 MB | ada(1M)\n": `/ 0 "NVIDIA L4" load=80 memory_utilization=25 memory_used_gib=1 power_w=60 temperature_c=50 fan_percent=30 memory_total_gib=4 power_limit_w=72`,
		"[0] NVIDIA L4 | 50°C,  30 %,  ?? %,   60 W |    ?? /    ?? MB |\n":                                    `/ 0 "NVIDIA L4" power_w=60 temperature_c=50 fan_percent=30`,
		"[3] ((Unknown Error)) |  ?°C,   ? % |     ? /     ? MB | (Not Supported)\n":                           `/ 3 ""`,
		"device,GPU ID,Temperature (Sensor edge) (C),Temperature (Sensor junction) (C),Temperature (Sensor memory) (C),mclk clock speed:,sclk clock speed:,sclk clock level:," +
			"Fan speed (%),Max Graphics Package Power (W),GPU Memory Allocated (VRAM%),GPU Memory Read/Write Activity (%),Card Series,Card Model\n" +
			"card2,0x744c,45.0,61.0,70.0,(1249Mhz),(2400Mhz),1,20,300.0,51,8,Radeon RX 7900 XTX,0x744c\n": `/ 2 "Radeon RX 7900 XTX" memory_utilization=51 memory_busy_percent=8 temperature_c=45 clock_sm_mhz=2400 clock_memory_mhz=1249 fan_percent=20 power_limit_w=300`,
		"gpu,power_usage,max_power,hotspot_temperature,memory_temperature,gfx_clk,gfx,mem,mem_clock\n1,290,750,61,50,2100,97,40,900\n": `/ 1 "" load=97 memory_busy_percent=40 power_w=290 temperature_c=61 clock_sm_mhz=2100 clock_memory_mhz=900 power_limit_w=750`,
		"gpu,gfx_activity,umc_activity,gfx_0_clk,gfx_0_max_clk,mem_0_clk,edge,hotspot,mem\n1,97,40,1980,2100,900,N/A,72,65\n":          `/ 1 "" load=97 memory_busy_percent=40 temperature_c=72 clock_sm_mhz=1980 clock_memory_mhz=900`,
	} {
		logtest.Equal(t, log, devices(t, log), []string{want})
	}
}

func TestATornTableGivesNoValueToAnotherGPU(t *testing.T) {
	parts := strings.SplitAfter(smiTable(10), "\n")
	date, banner, name0, values0, border, name1, values1 := parts[0], parts[2], parts[3], parts[4], parts[5], parts[6], parts[7]
	for torn, between := range map[string]string{
		date + banner + name0 + values0[:30] + "loss 0.5\n" + border + name1[:20] + "\n" + values1 + border: "",
		date + banner + name0 + name1 + values0 + values1 + border:                                          "",
		banner + name0 + values0 + border:                                                                   "",
		date + banner + name0 + border + name1 + values1 + border:                                           "Jun 13 10:00:10 | 1: 5 512 70\n",
	} {
		got, _, err := read(smiTable(0)+torn+smiTable(20), Options{})
		logtest.Must(t, err)
		logtest.Equal(t, torn, got, tableSweeps(0)+between+tableSweeps(20))
	}
}

func TestACellInErrorCostsOnlyItself(t *testing.T) {
	got, _, err := read(replace(smiTable(0), "290W / 300W", "Unknown Error", "512MiB / 32510MiB", "Not Supported"), Options{})
	logtest.Must(t, err)
	logtest.Equal(t, "sweeps", got, "Jun 13 10:00:00 | 0: 97 9000 NaN | 1: 5 NaN 70\n")
}

func TestATableBesideRowsIsLeftOut(t *testing.T) {
	got, said, err := read(smiTable(0)+standard+smiTable(59), Options{})
	logtest.Must(t, err)
	logtest.Equal(t, "sweeps", got, want)
	logtest.Equal(t, said, strings.Contains(said, "nvidia-smi's tables are left out"), true)
}

func TestTheCases(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	logtest.Must(t, err)
	at := func(day int, d time.Duration) string {
		return time.Date(2026, 3, day, 9, 0, 0, 0, berlin).Add(d).UTC().Format("Jan 2 15:04:05")
	}
	for name, want := range map[string][]string{
		"jittered-bursts.csv":   {"40 samples of 4 GPUs", at(4, 0) + " | 0: 4 30100 140 | 1: 99 30101 141 | 2: 99 30102 142 | 3: 99 30103 143\n", "skipped nothing"},
		"torn-line-time.csv":    {"30 samples of 1 GPU over 29m00s; skipped 1 line", at(4, 29*time.Minute) + " | 0: NaN NaN 129.5\n"},
		"windows-date-time.log": {"24 samples of 2 GPUs over 11h30m", at(18, 0) + " | 0: 80 7000 NaN | 1: 70 6000 NaN\n" + at(18, 30*time.Minute) + " | 0: 81 "},
		"rocm-card-index.csv":   {"5 samples of 2 GPUs", " | 0: 88 32768 NaN | 1: 0 11 NaN\n"},
		"plain-table.log":       {"3 samples of 1 GPU", at(4, 0) + " | 0: 80 9000 60\n" + at(4, time.Minute) + " | 0: 81 9001 61\n" + at(4, 2*time.Minute) + " | 0: 82 9002 62\n"},
		"gpustat.log":           {"4 samples of 2 GPUs", " | 0: 80 9000 NaN | 1: 10 1000 NaN\n", " | 0: 83 9000 NaN | 1: 13 1000 NaN\n"},
	} {
		got, said, err := read(fixture(t, name), Options{Zone: berlin})
		logtest.Must(t, err)
		for _, part := range want {
			if !strings.Contains(got+said, part) {
				t.Errorf("%s lacks %q:\n%s%s", name, part, got, said)
			}
		}
	}
	got, _, _ := read(fixture(t, "jittered-bursts.csv"), Options{})
	logtest.Equal(t, "whole sweeps", strings.Count(got, "| 0: 4 30100 140 | 1: 99 30101 141 | 2: 99 30102 142 | 3: 99 30103 143\n"), 40)
	logtest.Equal(t, "installed memory", strings.Contains(devices(t, fixture(t, "plain-table.log"))[0], "memory_total_gib=22.49 "), true)
	_, _, err = read(fixture(t, "two-models-one-index.csv"), Options{})
	logtest.Fails(t, err, `index 0 has two names, "Tesla T4" and "NVIDIA A10", so two machines wrote the file`)
}

func TestColumnsAreAdvisedOnlyWhereTheyHelp(t *testing.T) {
	pmon := fixture(t, "pmon.log")
	for log, want := range map[string]string{
		pmon:                         "nvidia-smi pmon",
		fixture(t, "tegrastats.log"): "tegrastats",
		"#Date       Time        gpu         pid   type     sm    mem   command\n20250613 10:00:00 0 4101 C 91 40 python\n": "nvidia-smi pmon",
		"timestamp, pid, used_gpu_memory [MiB]\n2025/06/13 10:00:00.000, 4101, 900 MiB\n":                                   "--query-compute-apps",
		"==============NVSMI LOG==============\nTimestamp : Fri Jun 13 10:00:00 2025\n":                                     "nvidia-smi -q",
		"GPU  POWER   GPU_T   MEM_T   GFX_CLK   GFX%\n  0  140 W   38 °C   35 °C   130 MHz    0 %\n":                        "amd-smi without --csv",
		"===== Concise Info =====\n0  45.0°C  140.0W  0%\n":                                                                 "rocm-smi without --csv",
		"time,gpu0_util,gpu1_util\n1749808800,5,6\n":                                                                        "side by side",
		"time,gpu,socket_power,gpu,socket_power\n1749808800,0,290,1,70\n":                                                   "side by side",
		"#gpu, pid, type, sm, mem, command\n0, 4101, C, 91, 40, python\n":                                                   "nvidia-smi pmon",
		"RAM 1000/3995MB (lfb 9x4MB) cpu [3%,2%]@102 EMC 5%@40 GR3D 0%@76\n":                                                "tegrastats",
		"{\n  \"query_time\": \"2025-06-13T10:00:00\",\n":                                                                   "gpustat --json",
		"gpu,xcp,gfx,vram_used\n0,0,90,9000\n0,1,5,512\n":                                                                   "partition 1",
		strings.SplitAfterN(pmon, "\n", 3)[2]:                                                                               "no rows from",
		jobOutput:                                                                                                           "no rows",
	} {
		_, _, err := read(log, Options{})
		logtest.Fails(t, err, want)
		if err != nil && strings.Contains(err.Error(), "--columns") {
			t.Errorf("%.80q: %v", log, err)
		}
	}
	_, _, err := read(pmon, Options{Columns: "gpu,-,-,sm,mem,-,-,-"})
	logtest.Fails(t, err, "nvidia-smi pmon")
}
