package render

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/life"
	"github.com/gpuboard/gpuboard/internal/plain"
)

// Message words a finding so that it stands alone, as in an alert: the fact, its line, and what to try.
func Message(f analysis.Finding) string {
	fact, advice := findingWords(f)
	if f.Cause != nil {
		fact += ", mostly " + causePlace(*f.Cause)
	}
	return sentences(sentence(fact), sentence(advice))
}

// findingWords returns a finding's fact, without its line, and the advice.
func findingWords(f analysis.Finding) (fact, advice string) {
	switch e := f.Evidence.(type) {
	case analysis.Hang:
		fact, advice = hangWords(f, e)
	case life.Stall:
		fact = stallMessage(f, e)
	case analysis.Outcome:
		fact, advice = failureWords(f, e)
	case analysis.NaNLoss:
		fact, advice = nanLossWords(f, e)
	case analysis.RedoneWork:
		fact, advice = restartsWords(f, e)
	default:
		fact, advice = gpuWords(f)
		fact = gpuPhrase(f.Subject) + ": " + fact
	}
	if len(f.OtherRuns) > 0 {
		fact = fmt.Sprintf("%s (likewise in %s)", strings.TrimSuffix(fact, "."), plain.Count(len(f.OtherRuns), "other run"))
	}
	if f.Cause != nil {
		advice = causeAdvice(*f.Cause)
	}
	return capital(fact), advice
}

func failureWords(f analysis.Finding, o analysis.Outcome) (fact, advice string) {
	how := exitPhrase(o)
	if o.State == analysis.Killed {
		how = "was " + how
	}
	if o.Failure != nil {
		advice = FailureAdvice(o.Failure)
	}
	switch {
	case advice != "":
	case o.OutOfMemory:
		advice = "Ask for more memory, or use fewer DataLoader workers; the chart job/memory_gib shows how it grew"
	case o.Failure == nil:
		advice = "Its own output should say why; \"gpuboard why FILE\" reads a saved copy"
	}
	return fmt.Sprintf("The job %s at %s%s", how, when(f), whyItFailed(o)), advice
}

// gpuWords words the findings that are about particular GPUs. The caller names those.
func gpuWords(f analysis.Finding) (fact, advice string) {
	when := when(f)
	during := fmt.Sprintf("for %s from %s", plain.Duration(f.During.Seconds()), when)
	switch e := f.Evidence.(type) {
	case analysis.Faults:
		return fmt.Sprintf("a fault at %s: %s", when, faults(e)),
			"Look at dmesg and the driver's own report on that machine, and check the job's results from after that time"

	case analysis.Outlived:
		return fmt.Sprintf("this node's recording ends at %s, while the other nodes went on for %s", when, plain.Duration(e.Seconds)),
			"Look at that machine's system log and at the scheduler's: it may have crashed, lost its network or been preempted"

	case analysis.NeverUsed:
		if e.HoldsMemory {
			return fmt.Sprintf("memory is held but nothing runs, at %.1f%% mean load %s", e.Load, during),
				"A loaded model sits idle: give it work, or end the process that holds it"
		}
		advice = "Spread the job over all of its GPUs, or ask for fewer and make only those visible"
		if e.All {
			advice = "Check that the model and its data are put on the GPU, and that the framework was built with CUDA or ROCm"
		}
		return fmt.Sprintf("visible but unused, at %.1f%% mean load %s", e.Load, during), advice

	case analysis.LongStartup:
		return fmt.Sprintf("training began only after %s of %s", plain.Duration(f.During.To), plain.Duration(e.RunSeconds)),
			cmp.Or(hostAdvice(e.Host), "Prepare data and fill caches before the job takes its GPUs, and see what it logged in that time")

	case analysis.ShortPauses:
		fact = fmt.Sprintf("%s of about %s took %.0f%% of training", plain.Count(e.Count, "pause"), plain.Duration(e.Seconds), e.Percent)
		if e.Count == 0 {
			fact = fmt.Sprintf("pauses took %.0f%% of training, in samples too sparse to time them", e.Percent)
		}
		return fact + whoSpun(e.Holdup), cmp.Or(holdupAdvice(e.Holdup), "See what the job does so often: a checkpoint, a validation, or the start of an epoch")

	case analysis.SlowSteps:
		return fmt.Sprintf("a step took %s, against %s up to step %s, %s", stepTime(e.After), stepTime(e.Before), humanize.Comma(e.FromStep), during),
			cmp.Or(hostAdvice(e.Host), "See what changed then: the data, the batch or the sequence length, storage, or a neighbour on the machine")

	case analysis.Stalls:
		fact = fmt.Sprintf("idle for %s from %s", plain.Duration(e.LongestSeconds), when)
		if len(e.Waiting) > 0 {
			fact = fmt.Sprintf("no work for %s from %s", plain.Duration(e.LongestSeconds), when)
		}
		if e.Count > 1 {
			fact += fmt.Sprintf(", the longest of %d stalls that took %s in all", e.Count, plain.Duration(e.TotalSeconds))
		}
		return fact + cmp.Or(whoSpun(e.Holdup), usualLoad(e.UsualLoad)),
			cmp.Or(hostAdvice(e.Host), holdupAdvice(e.Holdup), "See what the job logged then: a checkpoint, an evaluation, slow storage or a wait for another rank")

	case analysis.IdleToEnd:
		advice = "If the job had not finished, it hung: look for a dead rank or data loader, with \"py-spy dump\" or NCCL_DEBUG=INFO"
		if e.Succeeded {
			advice = "The job kept its GPUs for what it did last: do that in a job of its own"
		}
		if len(e.GivenBack) > 0 {
			advice = fmt.Sprintf("The job gave back %s and kept its other GPUs: a rank died, or finished long before the rest", gpuPhrase(e.GivenBack))
		}
		return fmt.Sprintf("went idle at %s and stayed so to the end, %s later", when, plain.Duration(e.Seconds)) + usualLoad(e.UsualLoad), advice

	case analysis.Throttling:
		return fmt.Sprintf("heat or hardware slowed the clocks for up to %s, starting %s", plain.Duration(e.Seconds), when) + ifKnown(", at up to %.0f °C", e.TemperatureC),
			"Check the machine's cooling and power supply"

	case analysis.Apart:
		wording, others := deviations[e.Deviation], "the other GPUs"
		if e.IsNode {
			others = "the other nodes"
		}
		return fmt.Sprintf(wording.format+" on %s, %s", e.Own, e.Peers, others, during), cmp.Or(hostAdvice(e.Host), wording.advice)

	case analysis.LateRanks:
		fact = fmt.Sprintf("ranks spun within their steps for %.0f%% of training, %s", e.Percent, during)
		if len(e.Late) > 0 {
			fact += ", mostly waiting for " + gpuPhrase(e.Late)
		}
		return fact, cmp.Or(hostAdvice(e.Host), "One rank's kernels come late in each step: look at its data loading, and at work that only it does")

	case analysis.Straggler:
		return fmt.Sprintf("the others wait for it in each step: at the same load, %s %.0f%% less memory traffic and power, %s",
				verb(gpuPhrase(e.Waiting), len(e.Waiting), "shows", "show"), e.Percent, during),
			"Look for work that only this rank does, or for larger samples in its shard"

	case analysis.LittleWork:
		return fmt.Sprintf("%.0f%% load with little work, at %.0f%% of the power limit and %.0f%% memory busy, %s", e.Load, e.PowerPercent, e.MemoryBusy, during),
			"The kernels are tiny, or spin on communication: try a larger batch, and on several GPUs profile the collectives"

	case analysis.LowLoad:
		fact = fmt.Sprintf("%.0f%% mean load %s", e.Load, during)
		if e.Seconds < f.During.Seconds()/2 {
			fact = fmt.Sprintf("%.0f%% mean load in %s of training, from %s on", e.Load, plain.Duration(e.Seconds), when)
		}
		if !math.IsNaN(e.DipsPerMinute) {
			fact += fmt.Sprintf(", dropping below %d%% about %.0f times a minute", budget.DipTo, e.DipsPerMinute)
		}
		return fact, cmp.Or(hostAdvice(e.Host), "Profile a few steps to see what it waits for: input, synchronisation or kernels that are too small")

	case analysis.Slump:
		return fmt.Sprintf("%.0f%% mean load %s", e.Load, during) + usualLoad(e.UsualLoad),
			cmp.Or(hostAdvice(e.Host), "See what the job did then: a long evaluation, a slow part of the data, or a wait for another rank")

	case analysis.FewSMs:
		return fmt.Sprintf("%.0f%% load, but only %.0f%% of the SMs at work, %s", e.Load, e.SMPercent, during),
			"Kernels are small, or wait on communication: try a larger batch, fused or compiled kernels, or CUDA graphs"

	case analysis.IdleTensorCores:
		return idleTensorCoresWords(e)

	case analysis.RisingMemory:
		unit := " GiB"
		if e.InPercent {
			unit = "%"
		}
		fact = fmt.Sprintf("memory kept rising, from %.1f%s to %.1f%s, %s", e.From, unit, e.To, unit, during)
		if !math.IsNaN(e.SecondsToFull) {
			fact += "; at that rate it would be full in another " + plain.Duration(e.SecondsToFull)
		}
		return fact, "Look for tensors that outlive their step, such as a loss kept without .item() or .detach()"

	case analysis.LittleHeadroom:
		return fmt.Sprintf("memory reached %.1f%% at %s", e.PeakPercent, when) + ifKnown(", leaving %.1f GiB", e.HeadroomGiB),
			"Unless the framework reserves memory up front, a larger input could run out: try a smaller batch or activation checkpointing"
	}
	panic(fmt.Sprintf("render: there are no words for %T", f.Evidence))
}

var deviations = map[analysis.Deviation]struct{ format, advice string }{
	analysis.LagsInLoad:  {"%.0f%% load against %.0f%%", "Check that each rank gets an equal share of the work, and has as much to load its data with"},
	analysis.LagsInClock: {"an SM clock of %.0f MHz against %.0f MHz", "The others may be waiting for it: compare power limits, clock settings and cooling"},
	analysis.LeadsInLoad: {"%.0f%% load against %.0f%%", "The others may be waiting for it: look for work that only this rank does, or a larger shard"},
}

// holdup gives "GPUs 1-7 spun while GPU 0 stood idle".
func holdup(h analysis.Holdup) string {
	switch {
	case len(h.Waiting) == 0:
		return gpuPhrase(h.Idle) + " stood idle"
	case len(h.Idle) == 0 && len(h.Working) > 0:
		return fmt.Sprintf("%s spun while %s worked", gpuPhrase(h.Waiting), gpuPhrase(h.Working))
	case len(h.Idle) == 0:
		return gpuPhrase(h.Waiting) + " spun at full load and little power"
	}
	return fmt.Sprintf("%s spun while %s stood idle", gpuPhrase(h.Waiting), gpuPhrase(h.Idle))
}

func whoSpun(h analysis.Holdup) string {
	if len(h.Waiting) == 0 {
		return ""
	}
	return "; " + holdup(h)
}

func holdupAdvice(h analysis.Holdup) string {
	switch {
	case len(h.Waiting) == 0:
		return ""
	case len(h.Idle) == 0 && len(h.Working) > 0:
		return fmt.Sprintf("Look at what the rank on %s does alone, such as an evaluation or a larger shard", gpuPhrase(h.Working))
	case len(h.Idle) == 0:
		return "They waited for a transfer, or for a rank that this recording does not show: look at the collectives, the network and any other nodes"
	}
	return fmt.Sprintf("Look at what the rank on %s does alone, such as saving a checkpoint", gpuPhrase(h.Idle))
}

func hostAdvice(h analysis.HostCause) string {
	switch {
	case h.CPUPercent > 0:
		return fmt.Sprintf("The CPU was at its limit (%.0f%%): give the job more cores, or do less preprocessing on them", h.CPUPercent)
	case h.IOWaitPercent > 0:
		return fmt.Sprintf("The host was in I/O wait %.0f%% of the time: use faster or local storage, or fewer and larger files", h.IOWaitPercent)
	}
	return ""
}

func faults(all analysis.Faults) string {
	var texts []string
	for _, f := range all {
		switch {
		case f.Xids > 0:
			f.Message = plain.Count(f.Xids, "Xid error")
		case f.ECC > 0:
			f.Message = plain.Count(f.ECC, "uncorrected ECC error")
		}
		texts = append(texts, f.Message)
	}
	return strings.Join(texts, "; then ")
}

// when gives a finding's start by the clock and by the run: "14:02:11 (12m10s in)".
// A log without dates has no clock.
func when(f analysis.Finding) string {
	if f.Undated {
		return plain.Duration(f.During.From) + " in"
	}
	layout := time.TimeOnly
	if began := f.Start.Add(-time.Duration(f.During.From * float64(time.Second))); began.YearDay() != f.Start.YearDay() {
		layout = "Jan 2 " + layout
	}
	return fmt.Sprintf("%s (%s in)", f.Start.Format(layout), plain.Duration(f.During.From))
}

func usualLoad(load float64) string { return fmt.Sprintf("; load is otherwise %.0f%%", load) }
