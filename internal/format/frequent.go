package format

import (
	"encoding/base64"
	"strconv"
	"strings"
)

// Two facts come with every sample, and package json would spend more time on them than
// all the rest of the format takes. This file writes and reads exactly what json.Marshal
// gives for them. Any other spelling goes to json.Unmarshal.
const (
	signsKey      = `"signs":`
	powerKey      = `"power_w":[`
	memoryBusyKey = `"memory_busy":`
)

// appendSigns appends a Fact that has only Signs.
func appendSigns(b, signs []byte) []byte {
	return append(appendBytes(append(b, "{"+signsKey...), signs), '}')
}

// appendReadings appends a Fact that has only PowerW, MemoryBusy or both.
func appendReadings(b []byte, watts []float64, busy []byte) []byte {
	b = append(b, '{')
	if len(watts) > 0 {
		b = append(b, powerKey...)
		for _, w := range watts {
			b = append(strconv.AppendFloat(b, w, 'f', -1, 64), ',')
		}
		b = append(b[:len(b)-1], "],"...)
	}
	if len(busy) > 0 {
		b = append(appendBytes(append(b, memoryBusyKey...), busy), ',')
	}
	return append(b[:len(b)-1], '}')
}

func appendBytes(b, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(b, '"'), data), '"')
}

// A frequentFacts holds those of one event. Its slices are used again for the next.
type frequentFacts struct {
	watts       []float64
	busy, signs []byte
}

func (f *frequentFacts) reset() { f.watts, f.busy, f.signs = f.watts[:0], f.busy[:0], f.signs[:0] }

// parse adds a fact, if it is as appendSigns or appendReadings give it.
func (f *frequentFacts) parse(text string) (ok bool) {
	rest, ok := strings.CutPrefix(text, "{")
	if !ok {
		return false
	}
	next := *f
	if value, isSigns := strings.CutPrefix(rest, signsKey); isSigns {
		next.signs, rest = cutBytes(next.signs[:0], value)
	} else if value, isPower := strings.CutPrefix(rest, powerKey); isPower {
		next.watts, rest = cutNumbers(next.watts, value)
	}
	if value, isBusy := strings.CutPrefix(strings.TrimPrefix(rest, ","), memoryBusyKey); isBusy {
		next.busy, rest = cutBytes(next.busy, value)
	}
	if rest != "}" {
		return false
	}
	*f = next
	return true
}

// cutBytes appends the quoted base64 that opens a text. The rest is empty if there is none.
func cutBytes(data []byte, text string) (_ []byte, rest string) {
	text, isQuoted := strings.CutPrefix(text, `"`)
	encoded, rest, _ := strings.Cut(text, `"`)
	data, err := base64.StdEncoding.AppendDecode(data, []byte(encoded))
	if !isQuoted || err != nil {
		return nil, ""
	}
	return data, rest
}

// cutNumbers appends the numbers up to a closing bracket. The rest is empty if one is no plain decimal.
func cutNumbers(numbers []float64, text string) (_ []float64, rest string) {
	list, rest, _ := strings.Cut(text, "]")
	if strings.ContainsFunc(list, func(r rune) bool { return r > '9' }) { // ParseFloat would take Inf
		return nil, ""
	}
	for field := range strings.SplitSeq(list, ",") {
		n, err := strconv.ParseFloat(field, 64)
		if err != nil {
			return nil, ""
		}
		numbers = append(numbers, n)
	}
	return numbers, rest
}
