package steps

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/gpuboard/gpuboard/internal/format"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/tfevents"
)

// maxLosses bounds the series that Loss looks at.
const maxLosses = 16

// Loss returns the training loss of the trainer that gave the steps, if that lies in the
// logdir. It is the longest series that is named as a loss, and not as a validation's.
func Loss(root string, trainer frame.Trainer) (tag string, found []Value) {
	name := filepath.FromSlash(trainer.Name)
	if !filepath.IsLocal(name) {
		return "", nil
	}
	var losses map[string]*values
	switch path := filepath.Join(root, name); trainer.Source {
	case frame.FromEvents:
		losses = lossesInEvents(path)
	case frame.FromCSV, frame.FromJSONLines:
		losses = lossesInRows(path)
	}
	for _, each := range slices.Sorted(maps.Keys(losses)) {
		if len(*losses[each]) > len(found) {
			tag, found = each, *losses[each]
		}
	}
	return tag, found
}

// IsTrainingLoss reports whether a series is named as the loss of training.
func IsTrainingLoss(tag string) bool {
	isOther := func(word string) bool { return isEvalWord(word) || slices.Contains(notLossWords, word) }
	return isLoss(tag) && !format.IsOurs(tag) && !slices.ContainsFunc(words(tag), isOther)
}

func lossesInEvents(dir string) map[string]*values {
	var run logdir.Dir
	entries, _ := os.ReadDir(dir) // the trainer may have logged elsewhere
	for _, e := range entries {
		if e.Type().IsRegular() && logdir.IsEventFile(e.Name()) {
			run.Files = append(run.Files, filepath.Join(dir, e.Name()))
		}
	}
	losses := map[string]*values{}
	_ = logdir.NewReader(nil, nil).Read(run, func(e tfevents.Event) error {
		for _, s := range e.Scalars {
			if losses[s.Tag] == nil && len(losses) < maxLosses && IsTrainingLoss(s.Tag) {
				losses[s.Tag] = &values{}
			}
			if series := losses[s.Tag]; series != nil {
				series.add(Value{e.Step, s.Value, e.WallTime})
			}
		}
		return nil
	}, func(error) {}) // the report on the same files has warned of their damage
	return losses
}

// lossesInRows tries the names near the file's start, where a header or the first objects are.
func lossesInRows(path string) map[string]*values {
	losses := map[string]*values{}
	lossName := regexp.MustCompile(`(?i)[\w/.-]*loss[\w/.-]*`)
	for _, tag := range lossName.FindAllString(head(path), -1) {
		if losses[tag] == nil && len(losses) < maxLosses && IsTrainingLoss(tag) {
			series, _ := valuesInRows(path, tag) // a page can do without
			losses[tag] = &series
		}
	}
	return losses
}

func head(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, window))
	return string(text)
}
