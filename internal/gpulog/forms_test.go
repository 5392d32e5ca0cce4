package gpulog

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/gpuboard/gpuboard/internal/gpulog/row"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

func readSweeps(in io.Reader, o Options, emit func(*metric.Snapshot) error) (*Summary, error) {
	summary := row.NewSummary(o.Note)
	return summary, readInto(summary, in, o, emit)
}

// read gives a line for each sweep: its time, and each GPU's index, load, MiB and W.
func read(log string, o Options) (sweeps, said string, err error) {
	o.Note = func(note string) { said += note + "\n" }
	if o.Zone == nil {
		o.Zone = time.UTC
	}
	summary, err := readSweeps(iotest.HalfReader(strings.NewReader(log)), o, func(s *metric.Snapshot) error {
		sweeps += s.Time.UTC().Format("Jan 2 15:04:05")
		for _, d := range s.Devices {
			sweeps += fmt.Sprintf(" | %d: %g %g %g", d.Index, d.Values.Get(metric.Load), d.Values.Get(metric.MemoryUsedGiB)*1024, d.Values.Get(metric.PowerW))
		}
		sweeps += "\n"
		return nil
	})
	if err == nil {
		said += summary.String()
	}
	return sweeps, said, err
}

const (
	header  = "timestamp, index, utilization.gpu [%], memory.used [MiB], power.draw [W]\n"
	opening = "2025/06/13 10:00:00.000, 0, 97 %, 19818 MiB, 312.50 W\n2025/06/13 10:00:00.003, 1, 5 %, 512 MiB, 70.00 W\n"
	rest    = "2025/06/13 10:00:01.000, 0, 98 %, 19820 MiB, 313.00 W\n2025/06/13 10:00:01.002, 1, 6 %, 512 MiB, 71.00 W\n" +
		"2025/06/13 10:00:02.000, 0, 99 %, 19822 MiB, 314.00 W\n2025/06/13 10:00:02.004, 1, 7 %, 512 MiB, 72.00 W\n"
	standard = header + opening + rest
	want     = "Jun 13 10:00:00 | 0: 97 19818 312.5 | 1: 5 512 70\nJun 13 10:00:01 | 0: 98 19820 313 | 1: 6 512 71\nJun 13 10:00:02 | 0: 99 19822 314 | 1: 7 512 72\n"
)

func replace(log string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(log) }

func zipped(log string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	fmt.Fprint(w, log)
	w.Close()
	return b.String()
}

func utf16(order unicode.Endianness, bom unicode.BOMPolicy) string {
	encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(replace(standard, "\n", "\r\n"))
	return encoded
}

var bare = replace(standard, " %", "", " MiB", "", " W\n", "\n")

var forms = map[string]string{
	"standard":           standard,
	"no units":           bare,
	"no last line end":   strings.TrimSuffix(standard, "\n"),
	"CRLF and blank":     replace(standard, "\n", "\r\n\r\n"),
	"CR":                 replace(standard, "\n", "\r"),
	"BOM":                "\ufeff" + standard,
	"UTF-16":             utf16(unicode.LittleEndian, unicode.UseBOM),
	"UTF-16 without BOM": utf16(unicode.BigEndian, unicode.IgnoreBOM),
	"gzip":               zipped(standard),
	"gzip of UTF-16":     zipped(utf16(unicode.LittleEndian, unicode.UseBOM)),
	"upper case":         strings.ToUpper(standard),
	"semicolons":         replace(bare, ", ", ";", ".50", ",5", ".00\n", "\n", "19818", "19.818"),
	"tabs":               replace(standard, ", ", "\t"),
	"quotes":             `"` + strings.TrimSuffix(replace(standard, ", ", `","`, "\n", "\"\n\""), `"`),
	"quoted commas":      replace(bare, "312.50", `"312,5"`),
	"title":              "GPU log of the power test, June\n\n" + standard,
	"repeated header":    header + opening + header + rest,
	"error lines":        header + opening + "Unable to determine the device handle for GPU2: 0000:82:00.0: Unknown Error\n" + rest,
	"NUL bytes":          header + opening + "2025/06/13 10:00:00.900, 0, 9" + strings.Repeat("\x00", 100_000) + rest,
	"last row cut":       bare + "2025/06/13 10:00:03.000, 0, 99, 19822, 31",
	"own header":         replace(bare, header, "Time, GPU, GPU util (%), mem_used_MB, Power (W)\n"),
	"spaces in a unit":   replace(standard, "[MiB]", "[ Mi B ]"),
	"one host":           replace(standard, "index", "index, hostname", ", 0,", ", 0, n1,", ", 1,", ", 1, n1,"),
	"a loop with date": replace(standard, header, "", "2025/06/13 10:00:00.003, ", "", "2025/06/13 10:00:01.002, ", "", "2025/06/13 10:00:02.004, ", "",
		"2025/06/13", "Fri Jun 13", ".000, ", " UTC 2025\n"+strings.TrimPrefix(header, "timestamp, ")),
	"by UUID":             replace(standard, "index", "uuid", ", 0,", ", GPU-bbbbbbbb,", ", 1,", ", GPU-aaaaaaaa,"),
	"by bus id":           replace(standard, "index", "pci.bus_id", ", 0,", ", 00000000:17:00.0,", ", 1,", ", 00000000:65:00.0,"),
	"by place":            replace(standard, " index,", "", ", 0,", ",", ", 1,", ","),
	"names with commas":   replace(standard, "index", "index, name", ", 0,", ", 0, Card, big,", ", 1,", ", 1, Card,"),
	"ISO times":           replace(standard, "2025/06/13 10", "2025-06-13T12", ", 0,", "+02:00, 0,", ", 1,", "+02:00, 1,"),
	"epoch times":         replace(standard, "2025/06/13 10:00:0", "174980880"),
	"epoch milliseconds":  replace(standard, "2025/06/13 10:00:0", "174980880", ".00,", "00,", ".000", "000", ".002", "002", ".003", "003", ".004", "004"),
	"day first":           replace(standard, "2025/06/13", "13.06.2025"),
	"month first":         replace(standard, "2025/06/13", "6/13/25", ", 0,", " AM, 0,", ", 1,", " AM, 1,"),
	"nvidia-smi's table":  "Fri Jun 13 09:59:59 2025\n+------+\n| NVIDIA-SMI 550.54  Driver Version: 550.54  CUDA Version: 12.4 |\n| Fan  Temp  Perf  Pwr:Usage/Cap|  Memory-Usage | GPU-Util  Compute M. |\n| 30%  45C  P8  20W / 350W | 1MiB / 24576MiB | 0%  Default |\n+------+\n" + standard,
	"header that changes": header + opening + "power.draw, memory.used, index, utilization.gpu, timestamp\n313, 19820, 0, 98, 2025/06/13 10:00:01\n71, 512, 1, 6, 2025/06/13 10:00:01\n" + header + rest[len(rest)/2:],
	"dmon": `#Date       Time        gpu    pwr  gtemp  mtemp     sm    mem     fb
#YYYYMMDD   HH:MM:SS    Idx      W      C      C      %      %     MB
 20250613   10:00:00      0  312.5     61      -     97     11  19818
 20250613   10:00:00      1     70     61      -      5     11    512
 20250613   10:00:01      0    313     61      -     98     11  19820
 20250613   10:00:01      1     71     61      -      6     11    512
 20250613   10:00:02      0    314     61      -     99     11  19822
 20250613   10:00:02      1     72     61      -      7     11    512
`,
}

func TestEveryFormGivesTheSame(t *testing.T) {
	for name, log := range forms {
		t.Run(name, func(t *testing.T) {
			got, _, err := read(log, Options{})
			logtest.Must(t, err)
			logtest.Equal(t, "sweeps", got, want)
		})
	}
}

func TestAFlagSettlesWhatIsAmbiguous(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	logtest.Must(t, err)
	for _, tt := range []struct {
		log, refusal string
		o            Options
		want         string
	}{
		{opening + rest, "--columns", Options{Columns: "timestamp,index,utilization.gpu,memory.used,power.draw"}, want},
		{replace(standard, "2025/06/13", "06/07/2025"), "--date-order", Options{DateOrder: "dmy"}, replace(want, "Jun 13", "Jul 6")},
		{replace(forms["by place"], ":01.", ":00.", ":02.", ":00."), "--gpu-count", Options{GPUCount: 2}, replace(want, ":01 ", ":00 ", ":02 ", ":00 ")},
		{"time,load\n1749808800,0.97\n", "fraction or a percentage", Options{Columns: "time,load [fraction]"}, "Jun 13 10:00:00 | 0: 97 NaN NaN\n"},
		{"time,load\nFri Jun 13 12:00:00 CEST 2025,97\n", "--timezone", Options{Zone: berlin}, "Jun 13 10:00:00 | 0: 97 NaN NaN\n"},
	} {
		_, _, err := read(tt.log, Options{})
		logtest.Fails(t, err, tt.refusal)
		got, _, err := read(tt.log, tt.o)
		logtest.Must(t, err)
		logtest.Equal(t, tt.refusal, got, tt.want)
	}
}

func TestWhatIsAssumedIsSaid(t *testing.T) {
	even := "timestamp, utilization.gpu\n"
	for i := range 100 {
		even += fmt.Sprintf("2025/06/13 10:00:00.%02d0, 5\n", i)
	}
	for log, want := range map[string]string{
		forms["by place"]:         "bursts of 2",
		even:                      "100 samples of 1 GPU",
		forms["last row cut"]:     "1 line cut short (first: line 8)",
		header + rest + opening:   "time goes back at line 6",
		smiTable(0) + smiTable(0): "two tables of one time",
		smiTable(0) + replace(smiTable(1), "| N/A   61C", "| N/A   6loss"): "1 line cut short (first: line 13)",
		programs["own header in bytes"]:                                    "taken as bytes",
		"load\n1\n2\n":                                                     "taken as 1s apart (--interval)",
		"gpu,load,memory\n0,1,2\n":                                         "left out memory: columns that may mean",
		"load,memory,power [hp]\n1,2,3\n":                                  "left out memory, power [hp]: ",
		"load,a\n1,2\nload,b\n1,2\n":                                       "left out b: columns that match no metric",
		"gpu,load,power\n0,1,lots\n":                                       "1 cell with no number",
		"time,load\n1749808800,1\nsoon,2\n":                                "1 line with an unreadable time",
		"# gpu pwr sm mem\n# Idx W % %\n0 1 2 3\n":                         "skipped nothing",
	} {
		_, said, err := read(log, Options{})
		if err != nil || !strings.Contains(said, want) {
			t.Errorf("%v, %q; want %q", err, said, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for log, want := range map[string]string{
		"":                        "it is empty",
		header:                    "a header, and no rows",
		"Dear diary\n":            "no rows from nvidia-smi",
		"PK\x03\x04....":          "a workbook",
		zipped(":W&B\xe1\xbe"):    "this is a W&B run file",
		zipped(standard)[:80]:     "cannot read past line",
		header + "1, 2\n":         "no row fits its header",
		"host,load\nn1,1\nn2,2\n": "split the log by machine",
		"Fri Jun 13 09:59:59 2025\n| NVIDIA-SMI 550.54 |\n":              "--query-gpu=",
		"index,load\n256,1\n":                                            "256 GPUs",
		strings.Repeat("x", 1<<20):                                       "longer than 32 KiB",
		strings.Repeat("x", maxLine+1):                                   "longer than 4 MiB",
		strings.Repeat("1, 2\n", 2*row.MaxEarly) + "load, power\n1, 2\n": "before the first header",
		strings.Repeat("1, 2, 3\n", 10_000):                              "no header",
	} {
		_, _, err := read(log, Options{})
		logtest.Fails(t, err, want)
	}
}

func FuzzRead(f *testing.F) {
	for _, log := range forms {
		f.Add(log[:min(len(log), 2000)], "", false)
	}
	for _, log := range programs {
		f.Add(log[:min(len(log), 2000)], "", false)
	}
	for _, name := range []string{"tables.log", "jittered-bursts.csv", "windows-date-time.log", "pmon.log", "tegrastats.log", "dcgmi-dmon.log"} {
		log := fixture(f, name)
		f.Add(log[:min(len(log), 6000)], "", true)
	}
	f.Add(opening+rest, "timestamp,-,sm,memory.used,pwr", false)
	f.Fuzz(func(t *testing.T, log, columns string, live bool) {
		samples := 0
		summary, err := readSweeps(strings.NewReader(log), Options{Columns: columns, Live: live, Note: func(string) {}}, func(s *metric.Snapshot) error {
			seen := map[int]bool{}
			for _, d := range s.Devices {
				if seen[d.Index] || d.Index < 0 || d.Index >= MaxGPUs || s.Time.IsZero() {
					t.Fatalf("sweep %+v", s)
				}
				seen[d.Index] = true
			}
			samples++
			return nil
		})
		if err == nil && (samples == 0 || samples != summary.Samples) {
			t.Fatalf("%d samples, and the summary says: %v", samples, summary)
		}
	})
}
