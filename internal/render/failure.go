package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/plain"
)

// failureSummary says what failed, on which rank and where:
// "CUDA out of memory (OutOfMemoryError) on rank 1, at fit.py:152 in main".
func failureSummary(f *frame.Failure) string {
	text := failureCause(f)
	if ranks := failedRanks(f); ranks != "" {
		text += " " + ranks
	}
	if f.File == "" {
		return text
	}
	place := fmt.Sprintf("%s:%d", f.File, f.Line)
	if f.Function != "" {
		place += " in " + f.Function
	}
	if f.LastSeen {
		return text + ", last seen at " + place
	}
	return text + ", at " + place
}

var causeNames = map[string]string{
	frame.CauseException:       "an exception",
	frame.CauseCUDAOutOfMemory: "CUDA out of memory",
	frame.CauseHostOutOfMemory: "host out of memory",
	frame.CauseNCCL:            "a failed collective",
	frame.CauseCUDAError:       "a CUDA error",
	frame.CauseDataWorker:      "a lost DataLoader worker",
	frame.CauseSharedMemory:    "out of shared memory",
	frame.CauseDiskFull:        "a full disk",
	frame.CauseScheduler:       "ended by the scheduler",
	frame.CauseInterrupted:     "interrupted",
	frame.CauseCrash:           "a crash",
}

var reasonNames = map[string]string{
	frame.ReasonTimeLimit:   "the scheduler's time limit",
	frame.ReasonPreempted:   "preempted by the scheduler",
	frame.ReasonNodeFailure: "a node failure, reported by the scheduler",
	frame.ReasonCancelled:   "cancelled through the scheduler",
	frame.ReasonArguments:   "a command line that was refused",
}

func failureCause(f *frame.Failure) string {
	name, detail := cmp.Or(reasonNames[f.Reason], causeNames[f.Cause], f.Cause), cmp.Or(f.Exception, f.Signal)
	switch {
	case f.Cause == frame.CauseException && f.Exception != "":
		return f.Exception
	case f.Cause == frame.CauseCrash && f.Signal == "SIGKILL":
		return "killed by SIGKILL"
	case name == "" && f.ExitCode != 0:
		return fmt.Sprintf("an exit with status %d", f.ExitCode)
	case name == "":
		return "an exit with an error"
	case detail == "":
		return name
	}
	return fmt.Sprintf("%s (%s)", name, detail)
}

func failedRanks(f *frame.Failure) string {
	switch {
	case f.AllRanks:
		return fmt.Sprintf("on all %d ranks", f.FailedRanks)
	case f.FailedRanks > 1 && f.Rank != nil:
		return fmt.Sprintf("on rank %d and %s", *f.Rank, plain.Count(f.FailedRanks-1, "other"))
	case f.FailedRanks > 1:
		return fmt.Sprintf("on %d ranks", f.FailedRanks)
	case f.Rank != nil:
		return fmt.Sprintf("on rank %d", *f.Rank)
	}
	return ""
}

// FailureAdvice gives whole sentences on what the evidence shows, and what to try.
// It is empty where there is nothing to add to the summary.
func FailureAdvice(f *frame.Failure) string {
	var sentences []string
	for _, s := range []string{adviceOnCause(f), adviceOnHost(f.HostMemory), adviceOnXid(f.Xid)} {
		if s != "" {
			sentences = append(sentences, s+".")
		}
	}
	return strings.Join(sentences, " ")
}

func adviceOnCause(f *frame.Failure) string {
	switch {
	case f.Secondary && f.Cause == frame.CauseNCCL:
		return "That rank was waiting for a peer, and is not the culprit: look for a rank that died or stood still, in the output of the other nodes too"
	case f.Secondary:
		return "This follows from the failure of another process: look at that one's output"
	case f.Reason == frame.ReasonTimeLimit:
		return "Ask for more time, or save a checkpoint before the limit and resume from it"
	case f.Signal == "SIGKILL" && f.Cause == frame.CauseCrash:
		return "Nothing shows who sent that signal. It is often the kernel, when host memory runs out: dmesg would say so"
	}
	switch f.Cause {
	case "":
		return "It printed no error that gpuboard knows"
	case frame.CauseCUDAOutOfMemory:
		return adviceOnGPUMemory(f.GPUMemory)
	case frame.CauseHostOutOfMemory:
		if f.HostMemory == nil {
			return "Ask for more memory, or use fewer DataLoader workers"
		}
	case frame.CauseCUDAError:
		return adviceOnCUDAError(f)
	case frame.CauseNCCL:
		return "Run it with NCCL_DEBUG=INFO to see what NCCL could not do"
	case frame.CauseDataWorker:
		return "The line is only where the trainer noticed. With num_workers=0, a fault in loading shows its own line"
	case frame.CauseSharedMemory:
		return "Give /dev/shm more room, as with Docker's --shm-size, or use fewer DataLoader workers"
	case frame.CauseCrash:
		if f.File == "" || f.LastSeen {
			return "With PYTHONFAULTHANDLER=1, Python prints the line at which it crashes"
		}
	}
	return ""
}

func adviceOnCUDAError(f *frame.Failure) string {
	if f.File == "" {
		return "With CUDA_LAUNCH_BLOCKING=1, a traceback shows the line that caused it"
	}
	return "Kernels run asynchronously, so that line is only where the error surfaced: with CUDA_LAUNCH_BLOCKING=1 it is the line that caused it"
}

func adviceOnGPUMemory(m *frame.GPUMemory) string {
	if m == nil {
		return ""
	}
	shortage, held := analysis.ExplainShortage(*m)
	var advice string
	switch shortage {
	case analysis.HugeRequest:
		return fmt.Sprintf("It asked for %s at once, on a GPU of %s: check the shapes at that line", gibibytes(m.RequestedGiB), gibibytes(m.CapacityGiB))
	case analysis.OtherJob:
		advice = fmt.Sprintf("Another process, which is not the job's, held %s of that GPU: wait for a free one, as with --wait-free", gibibytes(held))
	case analysis.OtherProcess:
		advice = fmt.Sprintf("Another process held %s of that GPU: look with nvidia-smi for a neighbour, or for ranks that all use one GPU", gibibytes(held))
	case analysis.OutsideAllocator:
		advice = fmt.Sprintf("%s of that GPU was held outside PyTorch's allocator: look with nvidia-smi for another process", gibibytes(held))
	case analysis.SteadyGrowth:
		advice = fmt.Sprintf("Memory grew step by step, %s: look for tensors that outlive their step, such as a loss kept without .item() or .detach()", memoryRise(*m.Growth))
	case analysis.Fragmentation:
		advice = fmt.Sprintf("%s was reserved but unused, which points to fragmentation: try PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True", gibibytes(held))
	case analysis.TooLarge:
		advice = fmt.Sprintf("Its own tensors took %s, so the model or the batch is too large for this GPU: try a smaller batch, activation checkpointing or sharding", gibibytes(held))
	}
	if m.RequestedGiB == 0 {
		return advice
	}
	asked := "It asked for " + gibibytes(m.RequestedGiB)
	if m.CapacityGiB > 0 {
		asked += fmt.Sprintf(", with %s of %s free", gibibytes(m.FreeGiB), gibibytes(m.CapacityGiB))
	}
	return strings.TrimSuffix(asked+". "+advice, ". ")
}

func adviceOnHost(m *frame.HostMemory) string {
	if m == nil {
		return ""
	}
	whose, advice := "the job", "ask for more, or look for what it keeps from step to step"
	switch {
	case m.Holder == frame.HeldByWorkers:
		whose, advice = "the job's worker processes", "use fewer DataLoader workers, or look for what the dataset caches"
	case m.Rank != nil:
		whose = fmt.Sprintf("rank %d", *m.Rank)
	case m.Holder == frame.HeldByRank:
		whose = "the trainer's own process"
	}
	return fmt.Sprintf("The memory of %s grew %s: %s", whose, memoryRise(m.Growth), advice)
}

func adviceOnXid(code int) string {
	if code == 0 {
		return ""
	}
	return fmt.Sprintf("The driver raised Xid %d just before", code)
}

func memoryRise(g frame.Growth) string {
	return fmt.Sprintf("from %s to %s in %s", gibibytes(g.FromGiB), gibibytes(g.ToGiB), plain.Duration(g.Seconds))
}

// Why lays out a failure for the command of that name. The message is the exception's own.
func Why(f *frame.Failure, message, output string, style Style) string {
	blocks := []block{{text: "Why it stopped: " + failureSummary(f) + "."}}
	if output != "" {
		blocks = append(blocks, block{text: "That is in " + output + "."})
	}
	if message != "" {
		blocks = append(blocks, block{text: cmp.Or(f.Exception, "It said") + ": " + message, detached: true})
	}
	if advice := FailureAdvice(f); advice != "" {
		blocks = append(blocks, block{text: advice, detached: true})
	}
	return layOutText(blocks, style)
}
