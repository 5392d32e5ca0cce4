// Package wandb imports the run files that Weights & Biases leaves in wandb/
// directories. It needs no network, account or Python.
//
// Each run becomes a job, in a directory of its own under the logdir. Of a file it
// keeps the readings of the GPUs and the host, the GPUs' models, the steps, one loss,
// the exit status and the run's name. Nothing else is stored.
//
// It first reads the start of every file, to find those that began together on one
// host. Such a batch is then read whole, so memory is bounded by the batches in hand:
//
//	find              the files
//	records, message  their framing, and protobuf's
//	run               what the records say, with stats, host, history and environment
//	owner             which of the machine's GPUs were the job's
//	group, footprint  which files are of the same GPU time, as those of a job's ranks are
//	receipt           what earlier imports have written
//	convert, write    the recordings
package wandb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/gpuboard/gpuboard/internal/logdir"
)

// Options say how to import. The functions are called one at a time, and are required.
type Options struct {
	Name     string                  // of the job, in place of the run's own
	Warn     func(error)             // is told of each file that is skipped
	Progress func(done, total int64) // in bytes
}

// errNoGPUs is why a sound file gives no job.
var errNoGPUs = errors.New("the run has no GPU readings: it had no GPU, ended before W&B had saved a sample, or had system metrics turned off")

type importer struct {
	Options
	root     string
	inBucket bool

	mu          sync.Mutex // guards the rest, and the calls of Options' functions
	summary     Summary
	receipts    *receipts
	done, total int64
}

// Import imports run files, and all under directories, into the logdir root. Among
// several files, one that gives no job is skipped. What is imported when ctx ends stays.
func Import(ctx context.Context, paths []string, root string, o Options) (Summary, error) {
	found, err := find(paths, o.Warn)
	if err != nil {
		return Summary{}, err
	}
	if len(found) == 0 {
		return Summary{}, fmt.Errorf("it holds no %s file; to import another kind of log, name the file", extension)
	}
	im := &importer{Options: o, root: root, inBucket: logdir.Bucket(root) != "", receipts: readReceipts(root)}
	var skipped error
	if len(paths) == 1 && found[0].path == paths[0] { // the only file's fault is the import's
		im.Warn = func(err error) { skipped = errors.Unwrap(err) }
	}
	files, err := im.identify(ctx, found)
	if err == nil {
		err = inParallel(ctx, batches(files), func(batch *[]file) error { return im.importBatch(*batch) })
	}
	slices.Sort(im.summary.Jobs)
	im.summary.Jobs = slices.Compact(im.summary.Jobs)
	if err = cmp.Or(err, skipped); err == nil && len(im.summary.Jobs) == 0 {
		err = errors.New("none of its runs could be imported")
	}
	return im.summary, err
}

// inParallel calls do for each item, on all cores, until a call fails or ctx ends.
func inParallel[T any](ctx context.Context, items []T, do func(*T) error) error {
	calls, running := errgroup.WithContext(ctx)
	calls.SetLimit(runtime.GOMAXPROCS(0))
	for i := 0; i < len(items) && running.Err() == nil; i++ {
		calls.Go(func() error { return do(&items[i]) })
	}
	return cmp.Or(calls.Wait(), context.Cause(ctx))
}

// identify reads the start of each file, and keeps the longest of those that are copies of one.
func (im *importer) identify(ctx context.Context, files []file) (kept []file, err error) {
	faults := map[string]error{}
	err = inParallel(ctx, files, func(f *file) error {
		fault := f.identify()
		if fault == nil && f.start.IsZero() {
			fault = errNoGPUs
		}
		im.mu.Lock()
		defer im.mu.Unlock()
		faults[f.path] = fault
		return nil
	})
	if err != nil {
		return nil, err
	}
	position := map[string]int{}
	for _, f := range files {
		switch i, isCopy := position[f.key()]; {
		case faults[f.path] != nil:
			im.skip(f, faults[f.path])
		case !isCopy:
			position[f.key()], kept = len(kept), append(kept, f)
			im.total += f.size
		default:
			im.summary.Copies++
			if f.size > kept[i].size {
				im.total, kept[i] = im.total+f.size-kept[i].size, f
			}
		}
	}
	return kept, nil
}

func (im *importer) skip(f file, why error) {
	im.mu.Lock()
	defer im.mu.Unlock()
	if errors.Is(why, errNoGPUs) {
		im.summary.WithoutGPUs++
	} else {
		im.summary.Damaged++
	}
	im.Warn(fmt.Errorf("skipped %s: %w", f.path, why))
}

func (im *importer) importBatch(batch []file) error {
	defer im.advance(batch)
	if im.countIfKnown(batch) {
		return nil
	}
	var members []*member
	for _, f := range batch {
		if m, err := f.read(); err != nil {
			im.skip(f, err)
		} else {
			members = append(members, m)
		}
	}
	for _, g := range group(members) {
		if err := im.importGroup(g, members); err != nil {
			return fmt.Errorf("cannot write the event file: %w", err)
		}
	}
	return nil
}

func (im *importer) advance(batch []file) {
	im.mu.Lock()
	defer im.mu.Unlock()
	for _, f := range batch {
		im.done += f.size
	}
	im.Progress(im.done, im.total)
}

// countIfKnown reports whether earlier imports have taken all that the files hold, and counts them if so.
func (im *importer) countIfKnown(files []file) bool {
	im.mu.Lock()
	defer im.mu.Unlock()
	if slices.ContainsFunc(files, im.receipts.isNew) {
		return false
	}
	for _, f := range files {
		im.summary.Known++
		im.summary.Jobs = append(im.summary.Jobs, im.receipts.byFile[f.key()].job)
	}
	return true
}

// importGroup writes the first member, for all of them.
func (im *importer) importGroup(members, batch []*member) error {
	var files []file
	for _, m := range members {
		files = append(files, m.file)
	}
	if im.countIfKnown(files) {
		return nil
	}
	r, isBest := im.receiptFor(members, batch)
	if isBest {
		if err := members[0].write(im.root, r, im.inBucket); err != nil {
			return err
		}
	}
	return r.write(im.root, im.inBucket)
}

// receiptFor returns the receipt for a group: that of an earlier import of the same GPU time,
// or a new one. It reports whether the group covers as much as what that import wrote.
func (im *importer) receiptFor(members, batch []*member) (_ *receipt, isBest bool) {
	im.mu.Lock()
	defer im.mu.Unlock()
	first := members[0]
	r := receipt{ID: safeName(first.id), Sizes: map[string]int64{}, Footprint: first.footprint}
	if earlier := im.receipts.find(members, batch); earlier != nil {
		r = *earlier
		r.Sizes = maps.Clone(earlier.Sizes)
	} else {
		r.job = cmp.Or(im.Name, im.receipts.jobs[r.ID], jobName(first.run.identity))
		r.run = first.start.UTC().Format("20060102_150405")
		if first.footprint.Machine != "" {
			r.run += "-" + first.footprint.Machine
		}
	}
	isBest = first.coverage().compare(r.Coverage) >= 0
	im.summary.count(members, r.job, len(r.Sizes) > 0, isBest)
	if isBest {
		r.Coverage, r.Footprint.To, r.Footprint.GPUs = first.coverage(), first.footprint.To, first.footprint.GPUs
	}
	for _, m := range members {
		r.Sizes[m.key()] = max(r.Sizes[m.key()], m.size)
	}
	im.receipts.jobs[r.ID] = r.job
	return &r, isBest
}
