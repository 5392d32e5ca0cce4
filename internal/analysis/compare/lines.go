package compare

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
)

// sameNumberWeight is how many times better two lines match if they have one number.
const sameNumberWeight = 2

// A profile is where a job's host spent its training time. It has no samples if no stack was read.
type profile struct {
	lines   []line
	samples int
}

type line struct {
	phase string
	cause.Line
	percent     float64
	waitsForGPU bool
}

// profileOf adds up the call paths that end in one line.
func profileOf(j analysis.Job) (p profile) {
	var total cause.Time
	times := map[line]cause.Time{}
	for _, s := range j.Profile.Stacks() {
		l := line{phase: s.Phase, Line: s.Line}
		if _, known := times[l]; !known {
			p.lines = append(p.lines, l)
		}
		times[l], total = times[l].Plus(s.Time), total.Plus(s.Time)
	}
	p.lines = slices.DeleteFunc(p.lines, func(l line) bool { return times[l].Seconds == 0 })
	for i, l := range p.lines {
		p.lines[i].percent, p.lines[i].waitsForGPU = 100*times[l].Seconds/total.Seconds, times[l].Waiting > times[l].Seconds/2
	}
	p.samples = total.Samples
	return p
}

// standardError is that of a share of the samples. One sample more keeps it above 0.
func (p profile) standardError(share float64) float64 {
	n := float64(p.samples)
	return math.Sqrt((share*(1-share) + 1/n) / n)
}

// lineShares returns a Share, without seconds, for each line that any job has.
func lineShares(jobs []Job) (shares []Share) {
	var firsts []line // for each of the shares, its line in the first job that has it
	for i, j := range jobs {
		lines := slices.Clone(j.profile.lines)
		for k := range lines { // a line that an edit has left alone keeps its time, and not its share
			if !j.Percent.IsZero() {
				lines[k].percent /= j.Speed()
			}
		}
		for k, at := range match(firsts, lines) {
			l := j.profile.lines[k]
			if at < 0 {
				at, firsts, shares = len(shares), append(firsts, lines[k]), append(shares, newLineShare(l, jobs))
			}
			shares[at].Percents[i], shares[at].WaitsForGPU = known(l.percent), shares[at].WaitsForGPU || l.waitsForGPU
		}
	}
	return shares
}

func newLineShare(l line, jobs []Job) Share {
	s := Share{Phase: l.phase, Line: l.Line, Percents: make([]*analysis.Number, len(jobs))}
	for i, j := range jobs {
		if j.profile.samples > 0 {
			s.Percents[i] = known(0)
		}
	}
	return s
}

// match returns for each line of after the index of the same line in before, or -1.
// An edit shifts the lines below it, and no source text is stored. So, as diff does, it pairs
// the lines of each function in their order, in the way that leaves the least change.
func match(before, after []line) []int {
	type function struct{ file, name string }
	byFunction := func(lines []line) map[function][]int {
		indices := map[function][]int{}
		for i, l := range lines {
			indices[function{l.File, l.Function}] = append(indices[function{l.File, l.Function}], i)
		}
		for _, each := range indices {
			slices.SortFunc(each, func(a, b int) int {
				return cmp.Or(lines[a].Line.Line-lines[b].Line.Line, cmp.Compare(lines[a].phase, lines[b].phase))
			})
		}
		return indices
	}
	matches, earlier := slices.Repeat([]int{-1}, len(after)), byFunction(before)
	for f, bs := range byFunction(after) {
		as := earlier[f]
		for _, pair := range align(len(as), len(bs), func(a, b int) float64 { return likeness(before[as[a]], after[bs[b]]) }) {
			matches[bs[pair[1]]] = as[pair[0]]
		}
	}
	return matches
}

// likeness is the time that two lines share, and less the more they differ.
func likeness(a, b line) float64 {
	if a.phase != b.phase || (a.Line.Line == 0) != (b.Line.Line == 0) {
		return 0
	}
	shared := min(a.percent, b.percent)
	if a.Line == b.Line {
		shared *= sameNumberWeight
	}
	return shared * min(a.percent, b.percent) / max(a.percent, b.percent)
}

// align pairs the items of two lists without changing their order, for the highest sum of scores.
func align(n, m int, score func(a, b int) float64) (pairs [][2]int) {
	best := make([][]float64, n+1) // for the lists from a and b on
	for a := range best {
		best[a] = make([]float64, m+1)
	}
	for a := n - 1; a >= 0; a-- {
		for b := m - 1; b >= 0; b-- {
			best[a][b] = max(best[a+1][b], best[a][b+1], best[a+1][b+1]+score(a, b))
		}
	}
	for a, b := 0, 0; a < n && b < m; {
		switch best[a][b] {
		case best[a+1][b]:
			a++
		case best[a][b+1]:
			b++
		default:
			pairs = append(pairs, [2]int{a, b})
			a, b = a+1, b+1
		}
	}
	return pairs
}
