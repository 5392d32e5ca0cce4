package sidecar

import (
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/gpuboard/gpuboard/internal/format"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/trainer/steps"
	"github.com/gpuboard/gpuboard/metric"
)

// A View says how to look at a recording in TensorBoard.
type View struct {
	LogDir   string // holds both the recording and the trainer's files
	Run      string // the recording, by its name under LogDir
	HasSteps bool
	Tag      string // the trainer's series, if it wrote event files
	Missing  string // why there are no steps, and how to give them
}

// view does no I/O. The run's directory is "" if none could be made.
func (s *Sidecar) view(t *trainer, runDir string) View {
	v := View{LogDir: s.logdir}
	if runDir != "" {
		v.LogDir = logdir.Of(runDir)
	}
	found := t.status.Load()
	if found.Source.Source == "" {
		v.Missing = s.howToGiveSteps(found, t.output != nil)
	}
	v.HasSteps, v.Tag = v.Missing == "", found.Tag
	for found.Tag != "" && !isWithin(s.absolute(found.Dir), v.LogDir) && v.LogDir != filepath.Dir(v.LogDir) {
		v.LogDir = filepath.Dir(v.LogDir)
	}
	if runDir != "" {
		v.Run, _ = filepath.Rel(v.LogDir, runDir)
	}
	if isWithin(v.LogDir, s.cwd) {
		v.LogDir, _ = filepath.Rel(s.cwd, v.LogDir)
	}
	return v
}

func (s *Sidecar) howToGiveSteps(found *steps.Status, hasJob bool) string {
	const none = "No trainer's steps were found"
	places, read := strings.Join(s.followed(), ", "), strings.Join(found.Read, ", ")
	switch {
	case found.Shared != "":
		return fmt.Sprintf("%s: another job prints to %s too, so no line there is known to be this job's; give each job a file of its own.", none, found.Shared)
	case found.Unclaimed != "":
		return fmt.Sprintf("%s: %s may be another job's; have each job log into its own logdir, or name the file with --follow.", none, found.Unclaimed)
	case found.Burst != "":
		return fmt.Sprintf("The steps in %s came all at once, so they have no times; flush after each line, as python -u does.", found.Burst)
	case len(found.OtherTags) > 0:
		return fmt.Sprintf("No steps of %q were found under %s, so there are no by_step charts; the tags there include %q.", s.StepTag, places, found.OtherTags)
	case !hasJob && read == "":
		return fmt.Sprintf("%s under %s; --pid reads a job's progress bar and output too, and --follow DIR or FILE looks elsewhere.", none, places)
	case s.StepPattern != nil && read == "":
		return none + ": --step-pattern had no file to read; send the job's output to a file, or name one with --follow FILE."
	case s.StepPattern != nil:
		return fmt.Sprintf("%s: --step-pattern matched no rising number in %s; if the job prints one, flush after each line, as python -u does.", none, read)
	case read != "":
		return fmt.Sprintf(`%s in %s; --step-pattern 'step (\d+)' reads them from text, and --follow DIR or FILE looks elsewhere.`, none, read)
	}
	bars := "and the job showed no progress bar"
	if s.Stacks == StacksOff {
		bars = "and --stacks off keeps progress bars from being read"
	}
	return fmt.Sprintf(`%s under %s, %s; lines such as "step 10 loss 0.3" count too, where the output goes to a file or through tee.`, none, places, bars)
}

func isWithin(path, dir string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// String gives the command that starts TensorBoard, and a link that pins the trainer's
// series, the GPUs' work on the same steps and the timeline, without the smoothing that hides dips.
func (v View) String() string {
	var cards []map[string]any
	chart := func(tag string) { cards = append(cards, map[string]any{"plugin": "scalars", "tag": tag}) }
	if v.Tag != "" {
		chart(v.Tag)
	}
	if v.HasSteps {
		chart(format.Tag(metric.ScopeStep, metric.WorkingPercent))
	} else {
		chart(format.Tag(metric.ScopeNode, metric.WorkingPercent))
	}
	if v.Run != "" { // TensorBoard gives this name to the one logdir that it shows
		cards = append(cards, map[string]any{"plugin": "images", "tag": format.TimelineTag, "runId": "defaultExperimentId/" + filepath.ToSlash(v.Run), "sample": 0})
	}
	pinned, _ := json.Marshal(cards) // strings cannot fail
	if strings.HasPrefix(v.LogDir, "-") {
		v.LogDir = "./" + v.LogDir
	}
	// The link has a line to itself and ends in no punctuation, so that a terminal takes it whole.
	query := strings.NewReplacer("%3A", ":", "%2C", ",", "%2F", "/").Replace(url.QueryEscape(string(pinned)))
	text := fmt.Sprintf(`To see it: tensorboard --logdir %s
Open this, with the port that it prints (from a cluster, first: ssh -L 6006:localhost:6006 NODE):
http://localhost:6006/?smoothing=0&pinnedCards=%s
`, plain.Shell(plain.Line(v.LogDir)), query)
	if v.Missing != "" {
		text = plain.Line(v.Missing) + "\n" + text
	}
	return text
}
