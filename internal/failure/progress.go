package failure

import (
	"strings"
)

// A progress counts what a job has printed besides its errors. The difference
// between two says whether the job went on.
type progress struct {
	lines       int // of any kind
	steps       int // lines that tell of a step or a loss
	stepBytes   int
	bars        int // times that a bar has moved
	completions int // lines that announce the end of the work
}

func (p progress) since(earlier progress) progress {
	return progress{
		p.lines - earlier.lines, p.steps - earlier.steps, p.stepBytes - earlier.stepBytes,
		p.bars - earlier.bars, p.completions - earlier.completions,
	}
}

// A progressReader looks for any sign of training. It need not know which step it was.
type progressReader struct {
	progress
	lastBar, lastStep string
}

var (
	barCount = lazyRegexp(`^(?:\d+/\d+|[\d.]+[kMG]?it)$`)
	stepWord = lazyRegexp(`^[a-z_]{0,8}['"]?[ :=#\[(]+\d`)
	// Ultralytics' bar has no brackets: "10% ━╸──── 50/500 2.8it/s".
	plainBar   = lazyRegexp(`% [━╸─]+ (\d+/\d+) `)
	completion = lazyRegexp(`^\W*(?:all |training |run )?(?:is )?(?:finished|done|completed?)\b|\btraining (?:is |has )?(?:finished|done|completed?)\b`)
)

// stepsWithin is how far into a line its step is looked for.
const stepsWithin = 200

func (r *progressReader) read(text string) {
	if strings.HasPrefix(text, "wandb:") || strings.HasPrefix(text, "gpuboard:") { // they sum up a run that failed as well
		return
	}
	if count, isBar := parseBar(text); isBar {
		if count != r.lastBar {
			r.bars++
		}
		r.lastBar = count
		return
	}
	r.lines++
	switch start := strings.ToLower(text[:min(len(text), stepsWithin)]); {
	case tellsOfStep(start) && start != r.lastStep && !containsAny(start, "error", "warn", "nccl"):
		r.steps, r.stepBytes, r.lastStep = r.steps+1, r.stepBytes+len(text), start
	case containsAny(start, "finished", "done", "complete") && completion().MatchString(start):
		r.completions++
	}
}

// parseBar returns the "6/400" of tqdm's "6/400 [00:03<03:17, 2.00it/s]", or of Keras's "6/400 [===>..]".
func parseBar(text string) (count string, ok bool) {
	if containsAny(text, "━", "─") {
		if m := plainBar().FindStringSubmatch(text); m != nil {
			return m[1], true
		}
	}
	for before := text; ; {
		at := strings.LastIndex(before, " [")
		if at < 0 {
			return "", false
		}
		before = before[:at]
		count = before[strings.LastIndexAny(before, " |")+1:]
		if barCount().MatchString(count) {
			return count, true
		}
	}
}

func tellsOfStep(text string) bool {
	for _, word := range [...]string{"step", "iter", "epoch", "loss", "episode"} {
		if _, after, found := strings.Cut(text, word); found && stepWord().MatchString(after) {
			return true
		}
	}
	return false
}
