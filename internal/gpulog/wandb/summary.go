package wandb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/plain"
)

// A Summary says what became of the files.
type Summary struct {
	Jobs []string // the directories, under the logdir, that hold their runs

	// These count files.
	Imported    int
	Updated     int // they have grown since an earlier import
	Known       int // an earlier import has taken them
	Copies      int
	Merged      int // they are of the same GPU time as another, as a job's ranks are
	WithoutGPUs int
	Damaged     int

	// Inferred counts the imported runs whose files do not say which GPUs were theirs.
	Inferred int
}

// count takes a group, of which the first member is written if it is the best.
func (s *Summary) count(members []*member, job string, wasThere, isBest bool) {
	s.Jobs = append(s.Jobs, job)
	s.Merged += len(members) - 1
	switch {
	case !isBest:
		s.Merged++
		return
	case wasThere:
		s.Updated++
	default:
		s.Imported++
	}
	if slices.ContainsFunc(members[0].owned, func(o ownership) bool { return o.inferred }) {
		s.Inferred++
	}
}

// String gives the counts of the files.
func (s Summary) String() string {
	parts := []string{"imported " + plain.Count(s.Imported, "W&B run")}
	for _, each := range []struct {
		n    int
		what string
	}{
		{s.Updated, "brought up to date"}, {s.Known, "imported before"}, {s.Copies, "found twice"},
		{s.Merged, "counted with another run on the same GPUs"}, {s.WithoutGPUs, "without GPU readings"}, {s.Damaged, "unreadable"},
	} {
		if each.n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", each.n, each.what))
		}
	}
	return strings.Join(parts, "; ")
}
