package steps

import (
	"bytes"
	"hash/crc32"
	"slices"

	"github.com/gpuboard/gpuboard/internal/ansi"
)

// This file finds counts in a printed line. A job may print thousands of lines a
// second, and regular expressions would cost more than all the rest of gpuboard.

// maxLine is how much of a line is looked at.
const maxLine = 4 << 10

// The names of the counts that have no word of their own, and of epochs.
const bracketName, kerasName, epochName = "[", "keras", "epoch"

var (
	countNames = []string{"step", "steps", "iter", "iters", "itr", "iteration", "iterations", "batch", "batch_idx", "num_updates"}
	// A name may begin with one of these. Any other prefix makes it a setting, as in "max_steps".
	countPrefixes = []string{"global_", "train_", "training_", "current_"}
	// otherStems begin a word that, before a number, shows that it counts no training.
	otherStems = []string{"val", "eval", "test", "sav", "load", "warm", "sampl"}
)

// A count is a number in a line that may count the training.
type count struct {
	seriesKey
	n, total   int64 // total is 0 where unknown
	perEpoch   bool
	hasPercent bool // a percentage follows, as in "[640/60000 (1%)]"
}

// A seriesKey tells one printed series from another.
type seriesKey struct {
	name   string
	before uint32 // stands for the words before the name
	after  string // the word after the number
	length int64  // of one of Keras' bars, which have no words
}

// appendClean appends a line without colours, and without any message of gpuboard's own that has landed in it.
func appendClean(buf, line []byte) []byte {
	line, _, _ = bytes.Cut(line[:min(len(line), maxLine)], []byte("gpuboard: "))
	return ansi.AppendStripped(buf, line)
}

// normalize returns a clean line in lower case. It reuses the buffer.
func normalize(buf, line []byte) []byte {
	buf = appendClean(buf[:0], line)
	for i, c := range buf {
		if 'A' <= c && c <= 'Z' {
			buf[i] = c - 'A' + 'a'
		}
	}
	return buf
}

func isLetter(c byte) bool { return c >= 'a' && c <= 'z' }
func isDigit(c byte) bool  { return c >= '0' && c <= '9' }

func contains(line []byte, text string) bool { return bytes.Contains(line, []byte(text)) }

// isNotice reports whether a line only mentions a step or a loss.
func isNotice(line []byte) bool { return contains(line, "saving") || contains(line, "warning") }

// appendCounts appends the counts in a normalized line.
func appendCounts(counts []count, line []byte, hasLoss bool) []count {
	if !hasLoss && !slices.ContainsFunc([]string{"step", "ite", "itr", "batch", "epoch"}, func(word string) bool { return contains(line, word) }) {
		return counts
	}
	hasEpoch := contains(line, "epoch")
	var bracket count // the last on the line
	for at := range line {
		if !isDigit(line[at]) || at > 0 && isDigit(line[at-1]) {
			continue
		}
		n, total, rest, ok := parseCount(line[at:])
		if !ok {
			continue
		}
		name, before := nameBefore(line[:at])
		c := count{seriesKey: seriesKey{name: name}, n: n, total: total, perEpoch: hasEpoch && total > 0 && name != epochName}
		if name == "" {
			c.name = unnamedForm(line[:at], rest, total > 0, hasLoss, hasEpoch)
		}
		switch c.name {
		case "":
			continue
		case kerasName:
			return append(counts, count{seriesKey: seriesKey{name: kerasName, length: total}, n: n, total: total, perEpoch: true})
		case bracketName:
			c.hasPercent = bytes.HasPrefix(rest, []byte(" ("))
		case epochName:
		default: // a line that only mentions a step has no figures
			if !hasLoss && !hasDecimal(rest) {
				continue
			}
		}
		if mentions(line[:at], isOtherWord) {
			break
		}
		c.before, c.after = lastWords(before), firstWord(rest)
		if c.name == bracketName {
			bracket = c
		} else {
			counts = append(counts, c)
		}
	}
	if bracket.name != "" {
		counts = append(counts, bracket)
	}
	return counts
}

// unnamedForm names a number that has no word before it, by the text on both sides. It returns "" if that shows no count.
func unnamedForm(before, rest []byte, hasTotal, hasLoss, hasEpoch bool) string {
	inBrackets := hasTotal && bytes.HasSuffix(bytes.TrimRight(before, " "), []byte("["))
	switch {
	case inBrackets && (hasEpoch || hasLoss):
		return bracketName
	case !hasLoss:
		return ""
	case hasTotal && len(bytes.TrimSpace(before)) == 0 && isKerasBar(rest):
		return kerasName
	case hasTotal && bytes.HasPrefix(rest, []byte(" batches")):
		return "batch"
	case isBareStep(before, rest):
		return "step"
	}
	return ""
}

// parseCount reads "25", "1,200" or "25/ 200", and refuses "0.5".
func parseCount(text []byte) (n, total int64, rest []byte, ok bool) {
	if n, rest, ok = parseWhole(text); !ok {
		return 0, 0, nil, false
	}
	if after, found := bytes.CutPrefix(bytes.TrimLeft(rest, " "), []byte("/")); found {
		if total, after, found = parseWhole(bytes.TrimLeft(after, " ")); found {
			return n, total, after, true
		}
	}
	return n, 0, rest, true
}

func parseWhole(text []byte) (n int64, rest []byte, ok bool) {
	const maxDigits = 15
	leadingDigits := func(text []byte) (count int) {
		for count < len(text) && isDigit(text[count]) {
			count++
		}
		return count
	}
	for group, all := leadingDigits(text), 0; group > 0; {
		all += group
		if all > maxDigits {
			return 0, nil, false
		}
		for _, digit := range text[:group] {
			n = 10*n + int64(digit-'0')
		}
		text, ok = text[group:], true
		hasNextGroup := group <= 3 && bytes.HasPrefix(text, []byte(",")) && leadingDigits(text[1:]) == 3
		if !hasNextGroup {
			break
		}
		text, group = text[1:], 3
	}
	isDecimal := len(text) > 1 && text[0] == '.' && isDigit(text[1])
	return n, text, ok && !isDecimal
}

// nameBefore returns the name that a text ends with, as `"step": ` does, and what precedes it.
func nameBefore(text []byte) (name string, before []byte) {
	word := bytes.TrimRight(bytes.TrimSuffix(text, []byte("... (")), " :=#[\t")
	if len(word) == len(text) {
		return "", text
	}
	word = bytes.TrimRight(word, `'"`)
	if epoch := bytes.TrimSuffix(word, []byte(" num")); bytes.HasSuffix(epoch, []byte(epochName)) {
		word = epoch
	}
	start := len(word)
	for start > 0 && (isLetter(word[start-1]) || word[start-1] == '_') {
		start--
	}
	before, word = word[:start], word[start:]
	if string(word) == epochName {
		return epochName, before
	}
	bare := word
	for _, prefix := range countPrefixes {
		bare = bytes.TrimPrefix(bare, []byte(prefix))
	}
	// After a slash it is a unit, as in "ms/step", unless it is a tag, as in "train/step".
	isUnit := bytes.HasSuffix(before, []byte("/")) && len(bare) == len(word) && !bytes.HasSuffix(before, []byte("train/"))
	if isUnit || !slices.ContainsFunc(countNames, func(name string) bool { return name == string(bare) }) {
		return "", text
	}
	return string(word), before
}

func hasDecimal(text []byte) bool {
	for i := 1; i+1 < len(text); i++ {
		if text[i] == '.' && isDigit(text[i-1]) && isDigit(text[i+1]) {
			return true
		}
	}
	return false
}

func isKerasBar(rest []byte) bool {
	return slices.ContainsFunc([]string{" [=", " [>", " [.", " ━"}, func(start string) bool { return bytes.HasPrefix(rest, []byte(start)) })
}

// isBareStep knows two forms that have neither a name nor a total: "[1,  2000] loss: 2.2"
// of PyTorch's tutorial, and "logging_writer.py:35] [400] train_loss=2.2" of Flax's examples.
func isBareStep(before, rest []byte) bool {
	if bytes.HasPrefix(rest, []byte("] loss")) && bytes.HasSuffix(bytes.TrimRight(before, " "), []byte(",")) {
		return bytes.HasSuffix(bytes.TrimRight(before, ", 0123456789"), []byte("["))
	}
	return bytes.HasSuffix(before, []byte("] [")) && contains(before, "logging_writer.py")
}

// lastWord returns the last word of a normalized text, which is empty if there is none, and what precedes it.
func lastWord(text []byte) (word, before []byte) {
	end := len(text)
	for end > 0 && !isLetter(text[end-1]) {
		end--
	}
	start := end
	for start > 0 && isLetter(text[start-1]) {
		start--
	}
	return text[start:end], text[:start]
}

// lastWords returns a checksum of the last two words, which costs no allocation.
func lastWords(text []byte) uint32 {
	last, before := lastWord(text)
	first, _ := lastWord(before)
	return crc32.Update(crc32.ChecksumIEEE(first), crc32.IEEETable, last)
}

// firstWord passes over what is part of a number, as in "1e-4", "33ms" or "nan".
func firstWord(text []byte) string {
	for at := 0; at < len(text); at++ {
		start := at
		for at < len(text) && isLetter(text[at]) {
			at++
		}
		word := string(text[start:at])
		followsDigit := start > 0 && isDigit(text[start-1])
		if !followsDigit && !slices.Contains([]string{"", "nan", "inf"}, word) {
			return word
		}
	}
	return ""
}
