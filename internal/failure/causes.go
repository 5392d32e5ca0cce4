package failure

import (
	"math"
	"strconv"
	"strings"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// causeRules classify an exception by "type: message" in lower case, since one trouble comes
// under many types. The first row that matches counts.
var causeRules = []struct {
	cause     string
	secondary bool
	phrases   []string
}{
	{cause: frame.CauseInterrupted, phrases: []string{"keyboardinterrupt:", "bdbquit:"}},
	{cause: frame.CauseSharedMemory, phrases: []string{
		"out of shared memory", "insufficient shared memory", "unable to allocate shared memory", "unable to write to file </torch_",
		"creating shared memory segment", "extend /dev/shm/",
	}},
	{cause: frame.CauseHostOutOfMemory, phrases: []string{
		"defaultcpuallocator:", "cannot allocate memory", "std::bad_alloc", "node running low on memory", "rayoutofmemoryerror:",
		" memoryerror:", "arraymemoryerror:", "arrowmemoryerror:",
	}},
	{cause: frame.CauseCUDAOutOfMemory, phrases: []string{
		"cuda out of memory", "hip out of memory", "xpu out of memory", "mps backend out of memory", "outofmemoryerror:",
		"error: out of memory", "[cuda]: out of memory", "'out of memory'", "error 2: out of memory", "cuda_error_out_of_memory", "cudaerrormemoryallocation",
		"_status_alloc_failed", "oom when allocating", "resource_exhausted:", "resourceexhaustederror:",
		"no available memory for the cache blocks", "free memory on device", "larger than the available kv cache memory",
	}},
	{cause: frame.CauseDiskFull, phrases: []string{
		"no space left on device", "disk quota exceeded", "not enough space on the disk", "not enough disk space",
		"pytorchstreamwriter failed writing file", ". unexpected pos ", // all that torch.save says of a failed write
	}},
	{cause: frame.CauseDataWorker, secondary: true, phrases: []string{"is killed by signal: terminated"}},
	{cause: frame.CauseDataWorker, phrases: []string{"dataloader worker (pid", "dataloader timed out after"}},
	{cause: frame.CauseCUDAError, phrases: []string{
		"cuda error", "hip error", "triton error [cuda]", "cuda driver error", "cuda runtime error", "cuda failure", "cuda_error_",
		"cudnn error", "cudnn_status_", "cublas_status_", "cusolver error", "cufft error", "device-side assert", "illegal memory access",
	}},
	{cause: frame.CauseNCCL, secondary: true, phrases: []string{
		"watchdog caught", "remote process exited", "ncclremoteerror", "nccl communicator was aborted", "connection closed by peer",
		"connection closed by remote peer", "gloo/transport/", "monitoredbarrier", "is setting up nccl communicator", "watchdog got stuck",
	}},
	{cause: frame.CauseNCCL, phrases: []string{"nccl error", "ncclinternalerror", "ncclsystemerror", "ncclinvalidusage", "distbackenderror:"}},
	{cause: frame.CauseException, secondary: true, phrases: []string{
		"rendezvousconnectionerror:", "rendezvousclosederror:", "rendezvoustimeouterror:", "diststoreerror:", "failed to recv",
		"timed out initializing process group", "client socket has timed out", "socket timeout",
		"see root cause above", "enginedeaderror:", "actordiederror:", "rayactorerror:", "actorunavailableerror:", "brokenprocesspool:",
	}},
}

// classify returns the cause that an exception shows, and whether it follows from another process's.
func classify(name, message string) (cause string, secondary bool) {
	text := strings.ToLower(" " + name + ": " + message)
	for _, rule := range causeRules {
		if containsAny(text, rule.phrases...) {
			return rule.cause, rule.secondary
		}
	}
	return frame.CauseException, false
}

// classify reads on where the first line of a message only leads up to the reason.
// Otherwise the lines that follow may well be somebody else's.
func (l *link) classify() (cause string, secondary bool) {
	cause, secondary = classify(l.name, l.message)
	goesOn := strings.HasSuffix(l.message, ":") || strings.Contains(l.message, "NCCL error")
	isVague := cause == frame.CauseException || cause == frame.CauseNCCL || cause == frame.CauseCUDAError
	if goesOn && isVague && !secondary {
		return classify(l.name, l.wholeMessage())
	}
	return cause, secondary
}

func (l *link) wholeMessage() string { return l.message + " " + strings.Join(l.more, " ") }

// isBrokenConnection knows the errors that a process gets when the one at the other end has died.
func isBrokenConnection(name, message string) bool {
	return name == "EOFError" || containsAny(name+message, "ConnectionReset", "ConnectionRefused", "BrokenPipe", "Connection reset by peer", "Broken pipe")
}

const sizePattern = `(\d{1,15}(?:\.\d+)?) ?(bytes|B|[KMGT]i?B)`

// The figures in the message of PyTorch's allocator, in its new form and its old.
var (
	requested   = lazyRegexp(`(?:Tried|trying) to allocate ` + sizePattern)
	capacity    = lazyRegexp(`total capaci?ty of ` + sizePattern + `|` + sizePattern + ` total capacity`)
	free        = lazyRegexp(sizePattern + `(?: is)? free`)
	allocated   = lazyRegexp(sizePattern + ` (?:is allocated by PyTorch|already allocated)`)
	unallocated = lazyRegexp(sizePattern + ` (?:is reserved by PyTorch but unallocated|cached)`)
	reserved    = lazyRegexp(sizePattern + ` reserved in total`)
	inProcess   = lazyRegexp(`this process has ` + sizePattern)
)

// parseGPUMemory returns the figures of an out-of-memory message, or nil if it has none.
func parseGPUMemory(message string) *frame.GPUMemory {
	gib := func(figure pattern) float64 {
		m := figure().FindStringSubmatch(message)
		if m == nil {
			return 0
		}
		if m[1] == "" {
			m = m[2:]
		}
		value, _ := strconv.ParseFloat(m[1], 64) // the pattern admits only numbers
		return roundGiB(math.Ldexp(value, 10*(strings.IndexByte("KMGT", m[2][0])+1)-30))
	}
	m := frame.GPUMemory{
		RequestedGiB: gib(requested), CapacityGiB: gib(capacity), FreeGiB: gib(free),
		AllocatedGiB: gib(allocated), UnallocatedGiB: gib(unallocated), ProcessGiB: gib(inProcess),
	}
	if total := gib(reserved); total > m.AllocatedGiB {
		m.UnallocatedGiB = roundGiB(total - m.AllocatedGiB)
	}
	if m == (frame.GPUMemory{}) {
		return nil
	}
	return &m
}

// roundGiB keeps a tenth of a MiB.
func roundGiB(gib float64) float64 { return math.Round(gib*1e4) / 1e4 }
