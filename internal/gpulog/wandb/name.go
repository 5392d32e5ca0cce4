package wandb

import (
	"cmp"
	"strings"
	"unicode"
)

// jobName returns the name by which its owner knows a run, with the id that W&B's
// own directory ends in. Hugging Face's Trainer names a run by its output directory,
// of which only the last part is kept.
func jobName(id identity) string {
	title := strings.TrimRight(id.name, `/\`)
	title = safeName(title[strings.LastIndexAny(title, `/\`)+1:])
	if title == "" && id.project != "uncategorized" {
		title = safeName(id.project)
	}
	switch suffix := safeName(id.id); {
	case suffix == "":
		return cmp.Or(title, "run")
	case title == "" || title == suffix:
		return suffix
	default:
		return title + "-" + suffix
	}
}

// safeName makes text into a short name that needs no quotes in a shell, and that
// TensorBoard does not take for an event file.
func safeName(text string) string {
	const maxBytes = 96
	words := strings.FieldsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_.+", r)
	})
	name := strings.ReplaceAll(strings.Join(words, "-"), "tfevents", "events")
	return strings.Trim(strings.ToValidUTF8(name[:min(len(name), maxBytes)], ""), ".-")
}
