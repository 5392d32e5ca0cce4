package steps

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
)

var (
	lossWords = []string{"loss", "cross entropy", "cross_entropy"}
	// wholeLosses are the names of the loss itself, and not of one of its terms.
	wholeLosses = []string{"loss", "train_loss", "train/loss", "total_loss", "training_loss", "train_loss_step"}
)

// lossIn returns the training loss in a normalized line.
func lossIn(line []byte) (found loss) {
	isName := func(c byte) bool { return isLetter(c) || isDigit(c) || c == '_' || c == '/' }
	for _, word := range lossWords {
		for at := 0; ; {
			i := bytes.Index(line[at:], []byte(word))
			if i < 0 {
				break
			}
			start, end := at+i, at+i+len(word)
			for start > 0 && isName(line[start-1]) {
				start--
			}
			for end < len(line) && isName(line[end]) {
				end++
			}
			at = end
			name := string(line[start:end])
			value, ok := parseLoss(line[end:])
			switch {
			case !ok || followsEval(line[:start]):
			case slices.Contains(wholeLosses, name):
				return loss{value, true}
			case !found.known && IsTrainingLoss(strings.Replace(name, word, "loss", 1)):
				found = loss{value, true}
			}
		}
	}
	return found
}

// followsEval reports whether a text ends in a validation's word, as before "val loss".
func followsEval(text []byte) bool {
	text = bytes.TrimRight(text, " .:-")
	word, _ := lastWord(text)
	return bytes.HasSuffix(text, word) && isEvalWord(string(word))
}

// parseLoss reads the number after a name: `": 0.3`, `=nan` or ` tensor(inf, ...)`.
func parseLoss(text []byte) (float64, bool) {
	text = bytes.TrimLeft(text, `'":= `+"\t")
	text = bytes.TrimLeft(bytes.TrimPrefix(text, []byte("tensor")), "([")
	end := 0
	for end < len(text) && (isLetter(text[end]) || isDigit(text[end]) || strings.IndexByte(".+-", text[end]) >= 0) {
		end++
	}
	number := strings.TrimRight(string(text[:end]), ".-")
	if number == "-nan" { // as C prints it
		number = "nan"
	}
	value, err := strconv.ParseFloat(number, 64)
	return value, err == nil
}
