package render

import (
	"fmt"
	"math"

	"github.com/dustin/go-humanize"

	"github.com/gpuboard/gpuboard/internal/plain"
)

// gpuHours gives GPU-seconds as a person would: "16.0 GPU-hours", or "12 GPU-minutes".
func gpuHours(seconds float64) string {
	switch {
	case seconds >= 1000*3600:
		return humanize.Comma(int64(math.Round(seconds/3600))) + " GPU-hours"
	case seconds >= 3600:
		return humanize.FormatFloat("#,###.#", seconds/3600) + " GPU-hours"
	case seconds >= 120:
		return fmt.Sprintf("%.0f GPU-minutes", seconds/60)
	}
	return plain.Count(int(math.Round(seconds)), "GPU-second")
}

func bareHours(seconds float64) string {
	if seconds < 3600 {
		return fmt.Sprintf("%.2f", seconds/3600)
	}
	return humanize.FormatFloat("#,###.#", seconds/3600)
}

func money(amount float64) string { return humanize.FormatFloat("#,###.##", amount) }

// threeDigits gives about three significant digits: "0.243", "24.3" or "2430".
func threeDigits(value float64) string {
	return fmt.Sprintf("%.*f", int(min(max(2-math.Floor(math.Log10(value)), 0), 9)), value)
}

// stepTime gives the time of a step.
func stepTime(seconds float64) string {
	if seconds < 0.1 {
		return threeDigits(seconds*1000) + " ms"
	}
	return threeDigits(seconds) + " s"
}

// joules gives the energy of a step.
func joules(j float64) string {
	value, prefix := humanize.ComputeSI(j)
	return threeDigits(value) + " " + prefix + "J"
}

func energy(wh float64) string {
	switch {
	case wh >= 1000:
		return humanize.FormatFloat("#,###.#", wh/1000) + " kWh"
	case wh > 0 && wh < 0.1:
		return threeDigits(wh*1000) + " mWh"
	}
	return plain.Number("%.1f Wh", wh)
}

// anyTime gives a time that may be a step's or a whole run's.
func anyTime(seconds float64) string {
	switch {
	case seconds <= 0:
		return "0 s"
	case seconds < 100:
		return stepTime(seconds)
	}
	return plain.Duration(seconds)
}

// factor gives "1.05", "4.3" or "43".
func factor(f float64) string {
	switch {
	case f < 2:
		return fmt.Sprintf("%.2f", f)
	case f < 10:
		return fmt.Sprintf("%.1f", f)
	}
	return fmt.Sprintf("%.0f", f)
}

func wholePercent(p float64) string { return fmt.Sprintf("%.0f%%", p) }

func gibibytes(gib float64) string {
	if gib < 1 {
		return fmt.Sprintf("%.0f MiB", gib*1024)
	}
	return humanize.FormatFloat("#,###.#", gib) + " GiB"
}

// ifKnown formats a value, or returns "" for NaN.
func ifKnown(format string, value float64) string {
	if math.IsNaN(value) {
		return ""
	}
	return fmt.Sprintf(format, value)
}
