package steps

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
)

// What the names of series, columns and progress bars give away.
var (
	evalWords = []string{
		"val", "valid", "validation", "validating", "validate", "eval", "evaluation", "evaluating", "evaluate", "test", "testing",
	}
	trainingWords = []string{"train", "training", "epoch", "epochs", "step", "steps", "iter", "iteration", "finetuning"}
	// choreStems begin the words for what a job does around its training.
	choreStems = []string{
		"download", "upload", "fetch", "load", "sav", "writ", "read", "extract", "resolv", "scan", "cach", "convert", "copy",
		"prepar", "preprocess", "tokeniz", "filter", "generat", "sampl", "sanity", "predict", "infer", "finding",
	}
	// itemUnits are those of a bar that advances by a whole batch at each step.
	itemUnits = []string{"img", "imgs", "image", "images", "sample", "samples", "tok", "token", "tokens", "frame", "frames", "seq", "seqs"}
	// aboutLoss are the words of a series that is named for the loss, and is not it.
	aboutLoss = []string{"scale", "scaler", "scaling", "weight", "best"}
	// metricWords follow "val" where a training bar shows the last validation's result.
	metricWords = []string{"loss", "acc", "accuracy", "ppl", "err", "error", "score"}
)

func words(s string) []string {
	return strings.FieldsFunc(strings.ToLower(s), func(r rune) bool { return !unicode.IsLetter(r) })
}

func isEvalWord(word string) bool { return slices.Contains(evalWords, word) }

func isEpochWord(word string) bool { return word == "epoch" || word == "epochs" }

func isLoss(tag string) bool { return strings.Contains(strings.ToLower(tag), "loss") }

// isValidation reports whether a normalized line is a validation's, by what precedes its loss.
func isValidation(line []byte) bool {
	before, _, _ := bytes.Cut(line, []byte("loss"))
	return mentions(before, func(word []byte) bool { return isEvalWord(string(word)) })
}

// noEpoch is the epoch of a bar that names none.
const noEpoch = -1

// A label is what a progress bar's description says.
type label struct {
	role     role
	epoch    int64 // as in "Epoch 3", or noEpoch
	isEpochs bool  // it is "Epochs", or the like, with no number
}

func labelOf(description string) label {
	l := label{role: roleOf(description), epoch: noEpoch}
	if _, rest, found := strings.Cut(strings.ToLower(description), "epoch"); found {
		if n, _, ok := parseWhole([]byte(strings.TrimLeft(rest, " :=#[("))); ok {
			l.epoch = n
		} else {
			l.isEpochs = !slices.ContainsFunc(words(rest), func(word string) bool { return word != "s" })
		}
	}
	return l
}

// A role is what a progress bar says of itself.
type role int

const (
	unnamed role = iota
	training
	chore // validation, a download and the like
)

// roleOf reads a bar's description.
func roleOf(description string) role {
	all, found, inMetrics := words(description), unnamed, false
	for i, word := range all {
		inMetrics = inMetrics || word == "loss" // what follows may be "load time" or "samples/s"
		namesMetric := i+1 < len(all) && slices.Contains(metricWords, all[i+1])
		isChore := slices.ContainsFunc(choreStems, func(stem string) bool { return strings.HasPrefix(word, stem) })
		switch {
		case isEvalWord(word) && !namesMetric, found != training && !inMetrics && isChore, i == 0 && word == "map":
			return chore
		case slices.Contains(trainingWords, word):
			found = training
		}
	}
	return found
}
