package wandb

import (
	"cmp"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/gpuboard/gpuboard/internal/logdir"
)

const receiptFile = "wandb.json"

// A receipt lies beside each imported recording. It says which files went into
// that, so that a later import adds only what is new.
type receipt struct {
	ID        string           `json:"id"`
	Sizes     map[string]int64 `json:"sizes"` // of the files, by their keys
	Worth     worth            `json:"worth"`
	Footprint footprint        `json:"footprint"`

	job, run string // the names of its directories: <job>/gpu/<run>
}

// readReceipts returns those of a logdir. A run whose receipt cannot be read is just imported again, in its place.
func readReceipts(root string) (receipts []*receipt) {
	dir := os.DirFS(root)
	files, _ := fs.Glob(dir, path.Join("*", logdir.Parent, "*", receiptFile)) // the pattern is valid
	for _, file := range files {
		parts := strings.Split(file, "/")
		r := &receipt{job: parts[0], run: parts[2]}
		if data, err := fs.ReadFile(dir, file); err == nil && json.Unmarshal(data, r) == nil && r.Sizes != nil {
			receipts = append(receipts, r)
		}
	}
	return receipts
}

func (r *receipt) dir(root string) string { return filepath.Join(root, r.job, logdir.Parent, r.run) }

func (r *receipt) write(root string, inBucket bool) error {
	return publish(filepath.Join(r.dir(root), receiptFile), inBucket, func(w io.Writer) error { return json.NewEncoder(w).Encode(r) })
}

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
