package gpulog

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

func TestTimesOnLinesOfTheirOwn(t *testing.T) {
	const want = "Jun 13 10:00:00 | 0: 1 NaN 5 | 1: 2 NaN 5\nJun 13 10:00:10 | 0: 1 NaN 5 | 1: 2 NaN 5\nJun 13 10:00:20 | 0: 1 NaN 5 | 1: 2 NaN 5\n"
	loop := func(format string) (log string) {
		for i := range 3 {
			log += fmt.Sprintf(format, i) + "\n1, 5\n2, 5\n"
		}
		return "load, power\n" + log
	}
	for _, format := range []string{"Fri Jun 13 10:00:%d0 UTC 2025", "Fri, 13 Jun 2025 12:00:%d0 +0200", "17498088%d0", "2025-06-13 10:00:%d0"} {
		got, _, err := read(loop(format), Options{})
		logtest.Must(t, err)
		logtest.Equal(t, format, got, want)
	}
	_, _, err := read(loop("Fri Jun 13 12:00:%d0 CEST 2025"), Options{})
	logtest.Fails(t, err, "--timezone")
	got, said, err := read("gpu, load\n0, 1\n1749808800\n0, 2\n1749808810\n", Options{})
	if err != nil || strings.Contains(got, "Jun 13 10:00:00") || !strings.Contains(said, "the first rows have none above them") {
		t.Errorf("times under their rows: %v\n%s%s", err, got, said)
	}
}

func TestTheHourThatComesTwice(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	logtest.Must(t, err)
	got, _, err := read("time,gpu,load\n2025/10/26 02:59:59,0,1\n2025/10/26 02:00:00,0,2\n", Options{Zone: berlin})
	logtest.Must(t, err)
	logtest.Equal(t, "sweeps", got, "Oct 26 00:59:59 | 0: 1 NaN NaN\nOct 26 01:00:00 | 0: 2 NaN NaN\n")
}

func TestTheWeekdaySettlesTheOrderOfADate(t *testing.T) {
	for date, want := range map[string]string{"Wed 03/04/2026": "Mar 4", "Fri 03/04/2026": "Apr 3"} {
		got, _, err := read(date+"  9:00:00.25\nload\n5\n", Options{})
		logtest.Must(t, err)
		logtest.Equal(t, date, got, want+" 09:00:00 | 0: 5 NaN NaN\n")
	}
}

// A line torn anywhere in its time leaves the other rows' times alone, even as the log's first.
func TestATornTimeIsSkipped(t *testing.T) {
	for _, format := range []string{"2025/06/13 10:00:%02d.000", "2025-06-13T10:00:%02d", "17498088%02d", "17498088%02d000"} {
		rows := strings.SplitAfter(lines(5, func(i int) string { return fmt.Sprintf(format+",0,%[1]d\n", i) }), "\n")
		want := lines(5, func(i int) string { return fmt.Sprintf("Jun 13 10:00:%02d | 0: %[1]d NaN NaN\n", i) })
		for cut := 1; cut < strings.Index(rows[0], ","); cut++ {
			for at := range rows {
				log := "time,index,load\n" + strings.Join(rows[:at], "") + rows[2][cut:] + strings.Join(rows[at:], "")
				got, said, err := read(log, Options{})
				if err != nil || got != want || strings.Contains(said, "since the log began") {
					t.Fatalf("%s\n%v\n%s%s", log, err, got, said)
				}
			}
		}
	}
	_, said, _ := read("elapsed,load,power\n10,1,1\n11,1,1\n12,1,1\n0,,\n13,1,1\n", Options{})
	logtest.Equal(t, said, strings.Contains(said, "4 samples of 1 GPU over 3s"), true)
}

func TestTornLinesAreNoSamplesHoweverMany(t *testing.T) {
	torn := strings.Repeat("0,,\n", 6) // twice as many as settle a new form of time
	timed := lines(4, func(i int) string { return fmt.Sprintf("2025-06-13T10:00:%02d,90,200\n", i) })
	untimed := strings.Repeat("90,9000,200\n", 2)
	for _, log := range []string{
		"time,load,power\n" + torn + timed,
		"time,load,power\n" + timed + torn,
		"load,memory.used,power\n" + untimed + torn + untimed,
	} {
		_, said, err := read(log, Options{})
		logtest.Must(t, err)
		logtest.Equal(t, log+said, strings.Contains(said, "4 samples of 1 GPU over 3s; skipped 6 lines"), true)
	}
}

func TestAJobsOwnTimeIsNoStamp(t *testing.T) {
	for _, own := range []string{"1234567890", "00:01:23", "Mon Jan  6 08:00:00 2020"} {
		sweep := func(second int, output string) string {
			return fmt.Sprintf("2025-06-13 10:00:%02d\n%s\n"+twoRows, second, output)
		}
		got, _, err := read(sweep(0, "")+sweep(10, "")+sweep(20, "")+sweep(30, own)+sweep(40, ""), Options{})
		logtest.Must(t, err)
		logtest.Equal(t, own, got, tableSweeps(0, 10, 20, 30, 40))
	}
}

func TestALogWithoutDatesIsMarked(t *testing.T) {
	for log, want := range map[string]bool{
		standard: false, "index,load [%]\n0,97\n0,98\n": true,
		"time,index,load [%]\n0,0,97\n1,0,98\n": true, "time,index,load [%]\n10:00:00,0,97\n10:00:01,0,98\n": true,
	} {
		_, report, err := Import(t.Context(), strings.NewReader(log), t.TempDir(), "x", Options{Note: func(string) {}})
		logtest.Must(t, err)
		logtest.Equal(t, log, report.Jobs[0].Undated, want)
	}
}
