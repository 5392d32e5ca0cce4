package wandb

import (
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/logdir"
)

const receiptFile = "wandb.json"

// A receipt lies beside each imported recording. It says which files went into
// that, so that a later import adds only what is new.
type receipt struct {
	ID        string           `json:"id"`
	Sizes     map[string]int64 `json:"sizes"` // of the files, by their keys
	Coverage  coverage         `json:"coverage"`
	Footprint footprint        `json:"footprint"`

	job, run string // the names of its directories: <job>/gpu/<run>
}

// receipts are those of a logdir.
type receipts struct {
	byFile  map[string]*receipt  // by the key of each of their files
	byStart map[int64][]*receipt // by period
	jobs    map[string]string    // the name of each run's job, by the run's id
}

// readReceipts returns those of a logdir. A run whose receipt cannot be read is just imported again, in its place.
func readReceipts(root string) *receipts {
	all := &receipts{byFile: map[string]*receipt{}, byStart: map[int64][]*receipt{}, jobs: map[string]string{}}
	dir := os.DirFS(root)
	files, _ := fs.Glob(dir, path.Join("*", logdir.Parent, "*", receiptFile)) // the pattern is valid
	for _, file := range files {
		parts := strings.Split(file, "/")
		r := &receipt{job: parts[0], run: parts[2]}
		if data, err := fs.ReadFile(dir, file); err == nil && json.Unmarshal(data, r) == nil && r.Sizes != nil {
			all.add(r)
		}
	}
	return all
}

func (all *receipts) add(r *receipt) {
	for key, size := range r.Sizes {
		if known := all.byFile[key]; known == nil || known.Sizes[key] <= size {
			all.byFile[key] = r
		}
	}
	all.byStart[period(&r.Footprint)] = append(all.byStart[period(&r.Footprint)], r)
	all.jobs[r.ID] = r.job
}

// isNew reports whether a file holds anything that has not been imported.
func (all *receipts) isNew(f file) bool {
	r := all.byFile[f.key()]
	return r == nil || r.Sizes[f.key()] < f.size
}

// find returns the receipt that a group belongs to, or nil. Files that passed for ranks
// while they ran may prove to be two jobs: the one that the receipt names keeps it.
func (all *receipts) find(members, batch []*member) *receipt {
	isAnothers := func(r *receipt) bool {
		isNamed := func(m *member) bool { return safeName(m.id) == r.ID }
		return slices.ContainsFunc(batch, isNamed) && !slices.ContainsFunc(members, isNamed)
	}
	for _, m := range members {
		if r := all.byFile[m.key()]; r != nil && !isAnothers(r) {
			return r
		}
	}
	f := &members[0].footprint
	for _, r := range slices.Concat(all.byStart[period(f)-1], all.byStart[period(f)], all.byStart[period(f)+1]) {
		if r.Footprint.overlaps(f) && !isAnothers(r) {
			return r
		}
	}
	return nil
}

// period is the same, or differs by one, for runs that began together.
func period(f *footprint) int64 { return f.From.Unix() / int64(together.Seconds()) }

func (r *receipt) dir(root string) string { return filepath.Join(root, r.job, logdir.Parent, r.run) }

func (r *receipt) write(root string, inBucket bool) error {
	return publish(filepath.Join(r.dir(root), receiptFile), inBucket, func(w io.Writer) error { return json.NewEncoder(w).Encode(r) })
}
