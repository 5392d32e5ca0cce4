package failure

import (
	"math"
	"strconv"
	"strings"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// kinds classify an exception by "type: message" in lower case, since one trouble comes
// under many types. The first row that matches counts.
var kinds = []struct {
	cause     string
	secondary bool
	signs     []string
}{
	{cause: frame.CauseInterrupted, signs: []string{"keyboardinterrupt:", "bdbquit:"}},
	{cause: frame.CauseSharedMemory, signs: []string{
		"out of shared memory", "insufficient shared memory", "unable to allocate shared memory", "unable to write to file </torch_",
		"creating shared memory segment", "extend /dev/shm/",
	}},
	{cause: frame.CauseHostOutOfMemory, signs: []string{
		"defaultcpuallocator:", "cannot allocate memory", "std::bad_alloc", "node running low on memory", "rayoutofmemoryerror:",
		" memoryerror:", "arraymemoryerror:", "arrowmemoryerror:",
	}},
	{cause: frame.CauseCUDAOutOfMemory, signs: []string{
		"cuda out of memory", "hip out of memory", "xpu out of memory", "mps backend out of memory", "outofmemoryerror:",
		"error: out of memory", "[cuda]: out of memory", "'out of memory'", "error 2: out of memory", "cuda_error_out_of_memory", "cudaerrormemoryallocation",
		"_status_alloc_failed", "oom when allocating", "resource_exhausted:", "resourceexhaustederror:",
		"no available memory for the cache blocks", "free memory on device", "larger than the available kv cache memory",
	}},
	{cause: frame.CauseDiskFull, signs: []string{
		"no space left on device", "disk quota exceeded", "not enough space on the disk", "not enough disk space",
		"pytorchstreamwriter failed writing file", ". unexpected pos ", // all that torch.save says of a failed write
	}},
	{cause: frame.CauseDataWorker, secondary: true, signs: []string{"is killed by signal: terminated"}},
	{cause: frame.CauseDataWorker, signs: []string{"dataloader worker (pid", "dataloader timed out after"}},
	{cause: frame.CauseCUDAError, signs: []string{
		"cuda error", "hip error", "triton error [cuda]", "cuda driver error", "cuda runtime error", "cuda failure", "cuda_error_",
		"cudnn error", "cudnn_status_", "cublas_status_", "cusolver error", "cufft error", "device-side assert", "illegal memory access",
	}},
	{cause: frame.CauseNCCL, secondary: true, signs: []string{
		"watchdog caught", "remote process exited", "ncclremoteerror", "nccl communicator was aborted", "connection closed by peer",
		"connection closed by remote peer", "gloo/transport/", "monitoredbarrier", "is setting up nccl communicator", "watchdog got stuck",
	}},
	{cause: frame.CauseNCCL, signs: []string{"nccl error", "ncclinternalerror", "ncclsystemerror", "ncclinvalidusage", "distbackenderror:"}},
	{cause: frame.CauseException, secondary: true, signs: []string{
		"rendezvousconnectionerror:", "rendezvousclosederror:", "rendezvoustimeouterror:", "diststoreerror:", "failed to recv",
		"timed out initializing process group", "client socket has timed out", "socket timeout",
		"see root cause above", "enginedeaderror:", "actordiederror:", "rayactorerror:", "actorunavailableerror:", "brokenprocesspool:",
	}},
}

// classify returns the cause that an exception shows, and whether it follows from another process's.
func classify(name, message string) (cause string, secondary bool) {
	text := strings.ToLower(" " + name + ": " + message)
	for _, kind := range kinds {
		if containsAny(text, kind.signs...) {
			return kind.cause, kind.secondary
		}
	}
	return frame.CauseException, false
}

// classify reads on where the first line of a message only leads up to the reason.
// Otherwise the lines that follow may well be somebody else's.
func (l *link) classify() (cause string, secondary bool) {
	cause, secondary = classify(l.name, l.message)
	leadsOn := strings.HasSuffix(l.message, ":") || strings.Contains(l.message, "NCCL error")
	if leadsOn && !secondary && (cause == frame.CauseException || cause == frame.CauseNCCL || cause == frame.CauseCUDAError) {
		return classify(l.name, l.wholeMessage())
	}
	return cause, secondary
}

func (l *link) wholeMessage() string { return l.message + " " + strings.Join(l.more, " ") }

// isBrokenConnection knows the errors that a process gets when the one at the other end has died.
func isBrokenConnection(name, message string) bool {
	return name == "EOFError" || containsAny(name+message, "ConnectionReset", "ConnectionRefused", "BrokenPipe", "Connection reset by peer", "Broken pipe")
}

const size = `(\d{1,15}(?:\.\d+)?) ?(bytes|B|[KMGT]i?B)`

// The figures in the message of PyTorch's allocator, in its new form and its old.
var (
	requested   = lazy(`(?:Tried|trying) to allocate ` + size)
	capacity    = lazy(`total capaci?ty of ` + size + `|` + size + ` total capacity`)
	free        = lazy(size + `(?: is)? free`)
	allocated   = lazy(size + ` (?:is allocated by PyTorch|already allocated)`)
	unallocated = lazy(size + ` (?:is reserved by PyTorch but unallocated|cached)`)
	reserved    = lazy(size + ` reserved in total`)
	inProcess   = lazy(`this process has ` + size)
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
