package gpulog

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpulog/row"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

// A node makes up the log of "nvidia-smi -lms" without an index. The clock of
// memory, which placing does not look at, gives each row's true GPU.
type node struct {
	gpus, sweeps     int
	within, interval time.Duration
	slow, missing    float64 // the chance in each sweep
	sameMemory       bool
	untimed          bool
}

func (n node) log(seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 0))
	var b strings.Builder
	if !n.untimed {
		b.WriteString("timestamp, ")
	}
	b.WriteString("utilization.gpu [%], memory.used [MiB], power.draw [W], clocks.mem [MHz]\n")
	at := time.Date(2025, 6, 13, 10, 0, 0, 0, time.UTC)
	memory, power := make([]int, n.gpus), make([]float64, n.gpus)
	for i := range memory {
		if !n.sameMemory {
			memory[i] = 100*i + random.IntN(50)
		}
	}
	for sweep := range n.sweeps {
		slow, missing := -1, -1
		if random.Float64() < n.slow {
			slow = random.IntN(n.gpus)
		}
		if random.Float64() < n.missing && sweep > 1 && sweep < n.sweeps-1 {
			missing = random.IntN(n.gpus)
		}
		for i := range n.gpus {
			at = at.Add(n.within/2 + time.Duration(random.Float64()*float64(n.within)))
			if i == slow {
				at = at.Add(time.Duration(random.Float64() * 3 * float64(n.interval)))
			}
			if sweep == n.sweeps/3 { // the job starts
				memory[i] += 20_000
			}
			power[i] = 0.5*power[i] + 100 + 100*random.Float64()
			if i == missing {
				continue
			}
			if !n.untimed {
				b.WriteString(at.Format("2006/01/02 15:04:05.000, "))
			}
			fmt.Fprintf(&b, "%d %%, %d MiB, %.2f W, %d MHz\n", 80+random.IntN(21), memory[i], power[i], 1000+i)
		}
		at = at.Add(n.interval)
	}
	return b.String()
}

// misplaced returns the rows that went to another GPU than theirs.
func misplaced(log string, o Options) (wrong int, summary *Summary, err error) {
	summary, err = readSweeps(strings.NewReader(log), o, func(s *metric.Snapshot) error {
		for _, d := range s.Devices {
			if d.Values.Get(metric.ClockMemoryMHz) != float64(1000+d.Index) {
				wrong++
			}
		}
		return nil
	})
	return wrong, summary, err
}

func TestRowsThatNameNoGPUFindTheirOwn(t *testing.T) {
	const ms = time.Millisecond
	for name, n := range map[string]node{
		"quick":                     {within: ms, interval: 100 * ms},
		"some slow":                 {within: 2 * ms, interval: 100 * ms, slow: 0.15},
		"some slow, memory alike":   {within: 2 * ms, interval: 100 * ms, slow: 0.15, sameMemory: true},
		"most slow":                 {within: 2 * ms, interval: 100 * ms, slow: 0.8},
		"no pause between sweeps":   {within: 60 * ms, interval: 20 * ms},
		"no persistence mode":       {within: 400 * ms, interval: 5000 * ms},
		"rows missing":              {within: ms, interval: 1000 * ms, missing: 0.03},
		"rows missing, memory same": {within: ms, interval: 1000 * ms, missing: 0.03, sameMemory: true},
		"no times":                  {untimed: true},
	} {
		for _, n.gpus = range []int{1, 2, 3, 4, 8} {
			for seed := range uint64(4) {
				n.sweeps = []int{40, 100, 100, 700}[seed]
				if n.gpus == 1 {
					n.missing = 0
				}
				wrong, summary, err := misplaced(n.log(seed), quiet)
				if err != nil || wrong > 0 || summary.GPUs != n.gpus || summary.Samples < n.sweeps*85/100 {
					t.Errorf("%s, %d GPUs, seed %d: %d rows misplaced; %v; %v", name, n.gpus, seed, wrong, summary, err)
				}
			}
		}
	}
}

func TestAMissingRowShiftsNoOther(t *testing.T) {
	for _, n := range []node{{untimed: true}, {within: 60 * time.Millisecond}, {within: time.Millisecond, interval: time.Second}} {
		n.gpus, n.sweeps = 4, 60
		rows := strings.SplitAfter(n.log(1), "\n")
		for gone := 41; gone < 45; gone++ {
			for _, o := range []Options{quiet, {GPUCount: 4, Note: quiet.Note}} {
				wrong, summary, err := misplaced(strings.Join(rows[:gone], "")+strings.Join(rows[gone+1:], ""), o)
				if err != nil || wrong > 0 || summary.Samples != 59 {
					t.Errorf("%+v without line %d: %d rows misplaced; %v; %v", n, gone+1, wrong, summary, err)
				}
			}
		}
	}
}

func TestAGPUThatIsGoneIsNotFilledFromAnother(t *testing.T) {
	for _, sameMemory := range []bool{false, true} {
		log := node{gpus: 2, sweeps: 100, within: time.Millisecond, interval: time.Second, sameMemory: sameMemory}.log(1)
		var kept string
		for i, row := range strings.SplitAfter(log, "\n") {
			if i <= 160 || !strings.Contains(row, "1001 MHz") {
				kept += row
			}
		}
		wrong, _, err := misplaced(kept, quiet)
		logtest.Must(t, err)
		logtest.Equal(t, "rows misplaced", wrong, 0)
	}
}

func TestARowThatHasLostItsIndexGoesToNoGPU(t *testing.T) {
	const lost = "2025/06/13 10:00:00.000, [N/A], 50 %, 1 MiB, 1.00 W\n"
	got, said, err := read(header+lost+opening+lost+rest, Options{})
	logtest.Must(t, err)
	logtest.Equal(t, "sweeps", got, want)
	logtest.Equal(t, said, strings.Contains(said, "2 lines with no index (first: line 2)"), true)

	got, _, err = read(replace(standard, ", 0,", ", ,", ", 1,", ", ,"), Options{})
	logtest.Must(t, err)
	logtest.Equal(t, "an empty column", got, want)
}

func TestAnUnclearCountIsRefused(t *testing.T) {
	timed := func(n int, row func(i int) (ms int, values string)) string {
		return "time,load,memory.used,power\n" + lines(n, func(i int) string {
			ms, values := row(i)
			return fmt.Sprintf("%.3f,%s\n", 1749808800+float64(ms)/1000, values)
		})
	}
	for name, log := range map[string]string{
		"even times, and memory alternates":   timed(40, func(i int) (int, string) { return 1000 * i, fmt.Sprintf("90,%d,200", 1000+8000*(i%2)) }),
		"pairs, and memory in threes":         timed(60, func(i int) (int, string) { return 1000*(i/2) + i%2, fmt.Sprintf("90,%d,200", 1000*(i%3)) }),
		"four samples in each second":         timed(80, func(i int) (int, string) { return 1000 * (i / 4), fmt.Sprintf("90,1000,%d", 100+i) }),
		"no times, and power alternates":      "power\n" + strings.Repeat("300\n70\n", 20),
		"no times, and a few loads alternate": "load\n95\n0\n97\n0\n92\n0\n",
		"no times, and two names":             "name,load\nTesla T4,1\nNVIDIA A10,2\n",
		"more GPUs show later":                "load,memory.used\n" + strings.Repeat("0,0\n", row.MaxHeld) + strings.Repeat("90,9000\n0,0\n0,0\n0,0\n", 200),
		"bursts of any size":                  node{gpus: 4, sweeps: 60, within: time.Millisecond, interval: time.Second, missing: 0.75, sameMemory: true}.log(3),
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := read(log, Options{})
			logtest.Fails(t, err, "--gpu-count")
			_, _, err = read(log, Options{GPUCount: 1})
			logtest.Must(t, err)
		})
	}
	// A job's own rhythm is no second GPU.
	_, said, err := read(timed(60, func(i int) (int, string) { return 1000 * i, fmt.Sprintf("%d,9000,%d", 100*(i%2), 70+200*(i%2)) }), Options{})
	logtest.Must(t, err)
	logtest.Equal(t, said, strings.Contains(said, "60 samples of 1 GPU"), true)
}

func TestRealLogsWithoutTheirIndex(t *testing.T) {
	for _, name := range []string{"eight-gpus-own-header.csv", "mi300x-own-header.csv"} {
		data, err := os.ReadFile(logtest.RealData(t, "smi-logs/"+name))
		logtest.Must(t, err)
		var without strings.Builder
		for line := range strings.Lines(string(data)) {
			time, rest, _ := strings.Cut(line, ",")
			if _, rest, ok := strings.Cut(rest, ","); ok {
				without.WriteString(time + "," + rest)
			}
		}
		logtest.Equal(t, name, devices(t, without.String()), devices(t, string(data)))
	}
}

func TestTwoMachinesAreRefused(t *testing.T) {
	rows := func(header string, row func(i int) string) string { return header + "\n" + lines(60, row) }
	for log, want := range map[string]string{
		"index,uuid,load\n0,GPU-aaaaaaaa,1\n0,GPU-bbbbbbbb,2\n":                              "two UUIDs",
		smiTable(0) + replace(smiTable(0), ":3A:", ":5E:"):                                   "two bus ids",
		prefixed("0: ", smiTable(0)) + prefixed("1: ", smiTable(0)):                          `is from "1"`,
		gpustatSweep(0) + replace(gpustatSweep(1), "node1", "node2"):                         `is from "node2"`,
		"index,load,memory.total\n" + strings.Repeat("0,1,16384\n0,1,16384\n0,2,24576\n", 4): "GiB of memory in turns",
		"index,memory.used\n" + strings.Repeat("0,3000\n0,21000\n", 20):                      "alternate between",
		rows("time,index,temperature", func(i int) string {
			return fmt.Sprintf("%d.%d,0,%d\n", 1749808800+i/2, 3*(i%2), 50+20*(i%2))
		}): "alternate between",
		rows("time,index,load", func(i int) string { return fmt.Sprintf("%d,0,90\n", 1749808800+i/10*5+i%5) }): "go back again and again",
	} {
		_, _, err := read(log, Options{})
		logtest.Fails(t, err, want)
		logtest.Fails(t, err, "split the log by machine")
	}
	for _, log := range []string{
		"index,name,load\n0,Tesla T4,1\n0,NVIDIA Tesla T4,2\n0,Tesla",
		"name,index,load\nsla T4,0,1\nTesla T4,0,2\n",
		"index,load,name\n0,1,Tesla T4\n0,2,Tesla",
		"index,model,load\n0,resnet50,1\n0,vit-b16,2\n",
		rows("time,index,memory.used", func(i int) string { return fmt.Sprintf("%d,0,%d\n", 1749808800+i, 3000+9000*(i%2)) }),
		rows("time,index,load", func(i int) string { return fmt.Sprintf("%d,0,90\n", 1749808800+i-i/15*2) }), // a clock that is set back now and then
	} {
		_, _, err := read(log, Options{})
		logtest.Must(t, err)
	}
}

// One GPU's memory can alternate at even times, so these are read, with a warning.
func TestADoubtOfTwoMachinesIsSaid(t *testing.T) {
	for every, want := range map[int]bool{2: true, 4: true, 25: false} {
		_, said, err := read("time,index,memory.used\n"+lines(500, func(i int) string {
			return fmt.Sprintf("%d,0,%d\n", 1749808800+i, 3+9000*min(i%every, 1))
		}), Options{})
		logtest.Must(t, err)
		logtest.Equal(t, said, strings.Contains(said, "if several machines wrote the file"), want)
	}
}
