package analysis

import (
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// Two monitors of one GPU sample at different moments. Their means still agree within so many points.
const sameMemoryPercent, sameLoad = 2, 10

// withoutHyraxCopies leaves out hyrax's logs of GPUs that gpuboard recorded at the same time.
// "hyrax train" always starts its own monitor, so under "gpuboard run" each GPU would count twice.
func withoutHyraxCopies(runs []*runReport) []*runReport {
	return slices.DeleteFunc(slices.Clone(runs), func(r *runReport) bool {
		return r.start == frame.Start{} && slices.ContainsFunc(runs, r.isCopyOf)
	})
}

// isCopyOf compares times and readings, since hyrax names neither its machine nor its GPUs.
// It logs every GPU of the machine, of which the recording may have only the job's.
func (n *runReport) isCopyOf(recording *runReport) bool {
	own := Span{To: n.seconds}
	theirs := own.Shift(n.lag(recording))
	if recording.start.Interval == 0 || theirs.From < -together || theirs.To > recording.seconds+together {
		return false
	}
	return len(recording.budgeted) > 0 && !slices.ContainsFunc(recording.budgeted, func(g *gpuReport) bool {
		d := n.byID[g.ID]
		isAlike := d != nil &&
			math.Abs(d.percent.Mean(own)-g.percent.Mean(theirs)) <= sameMemoryPercent &&
			math.Abs(d.load.Mean(own)-g.load.Mean(theirs)) <= sameLoad
		return !isAlike
	})
}
