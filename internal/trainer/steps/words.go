package steps

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"github.com/gpuboard/gpuboard/internal/ansi"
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
	// notLossWords are the words of a series that is named for the loss, and is not it.
	notLossWords = []string{"scale", "scaler", "scaling", "weight", "best"}
	// metricWords follow "val" where a training bar shows the last validation's result.
	metricWords = []string{"loss", "acc", "accuracy", "ppl", "err", "error", "score"}
)

func words(s string) []string {
	return strings.FieldsFunc(strings.ToLower(s), func(r rune) bool { return !unicode.IsLetter(r) })
}

func isEvalWord(word string) bool { return slices.Contains(evalWords, word) }

func isChoreWord(word string) bool {
	return slices.ContainsFunc(choreStems, func(stem string) bool { return strings.HasPrefix(word, stem) })
}

func isEpochWord(word string) bool { return word == "epoch" || word == "epochs" }

func isLoss(tag string) bool { return strings.Contains(strings.ToLower(tag), "loss") }

// isValidation reports whether a normalized line is a validation's, by what precedes its loss.
func isValidation(line []byte) bool {
	before, _, _ := bytes.Cut(line, []byte("loss"))
	return mentions(before, func(_, word, _ []byte) bool { return isEvalWord(string(word)) })
}

// namesMetric reports whether a word in a normalized text only begins the name of a metric, and so
// says nothing of what the job is doing: "val_f1=0.3", "samples: 640", or "val 0.3" after a loss.
func namesMetric(before, word, after []byte) bool {
	value := bytes.TrimLeftFunc(after, func(r rune) bool { return unicode.IsLower(r) || unicode.IsDigit(r) || strings.ContainsRune("_/@", r) })
	rest, _ := lastWord(after[:len(after)-len(value)])
	if _, ok := parseLoss(value); !ok || isEpochWord(string(rest)) || slices.Contains(countNames, string(rest)) {
		return false
	}
	_, _, isIndex := parseWhole(bytes.TrimLeft(value, " ")) // as in "val_fold 2"
	isMetric := !isIndex && (len(rest) > 0 || contains(before, "loss"))
	return isMetric || string(word) == "samples"
}

// isOtherWord reports whether a word shows that the numbers after it count no training.
func isOtherWord(before, word, after []byte) bool {
	has := func(stem string) bool { return bytes.HasPrefix(word, []byte(stem)) }
	if !slices.ContainsFunc(otherStems, has) || has("valu") {
		return false
	}
	leadsWithValidation := isEvalWord(string(word)) && !contains(before, "loss")
	return leadsWithValidation || !namesMetric(before, word, after)
}

// mentions reports whether a normalized text has such a word. The name of a source
// file, which a logger may put first, says nothing about the line.
func mentions(text []byte, is func(before, word, after []byte) bool) bool {
	for word, before := lastWord(text); len(word) > 0; word, before = lastWord(before) {
		if string(word) == "py" && bytes.HasSuffix(before, []byte(".")) {
			before = before[:bytes.LastIndexAny(before, " \t")+1]
		} else if is(before, word, text[len(before)+len(word):]) {
			return true
		}
	}
	return false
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
	description = ansi.Strip(description)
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
	text, end := []byte(strings.ToLower(description)), 0
	for i, word := range all {
		start := end + bytes.Index(text[end:], []byte(word))
		end = start + len(word)
		inMetrics = inMetrics || word == "loss" // what follows may be "load time" or "samples/s"
		precedesMetric := i+1 < len(all) && slices.Contains(metricWords, all[i+1])
		// A verb after "train" shows that this names a split of the data, as in "train: Scanning".
		followsSplit := i == 1 && all[0] == "train" && strings.HasSuffix(word, "ing")
		mayBeChore := followsSplit || found != training && !inMetrics
		switch {
		case slices.Contains(trainingWords, word):
			found = training
		case namesMetric(text[:start], text[start:end], text[end:]):
		case isEvalWord(word) && !precedesMetric, mayBeChore && isChoreWord(word):
			return chore
		case word == "map" && (i == 0 || all[0] == "class"): // of a data set, or the heading of YOLO's validation
			return chore
		}
	}
	return found
}
