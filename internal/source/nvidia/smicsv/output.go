package smicsv

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/metric"
)

// ParseQuery reads the output of --query-gpu with --format=csv,noheader.
// Warnings and errors arrive among the rows; they are returned as messages.
func ParseQuery(columns []Column, output string) (rows []Row, messages []string) {
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		if cells := cut(line, len(columns)); cells != nil {
			var r Row
			r.Parse(columns, cells, false)
			if r.Index != NoIndex || strings.HasPrefix(r.UUID, "GPU-") {
				rows = append(rows, r)
				continue
			}
		}
		if !slices.Contains(messages, line) {
			messages = append(messages, line)
		}
	}
	return rows, messages
}

// cut splits a line into n cells, or returns nil. Nothing is quoted, so further
// commas belong to the last cell.
func cut(line string, n int) []string {
	cells := strings.SplitN(line, ",", n)
	if len(cells) != n {
		return nil
	}
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	return cells
}

// ProcessQuery is the --query-compute-apps list that [ParseProcesses] reads.
const ProcessQuery = "gpu_uuid,pid,used_memory"

// ParseProcesses returns the processes of each GPU, by its UUID.
func ParseProcesses(output string) map[string][]metric.Process {
	memory := Lookup("memory.used")
	byGPU := map[string][]metric.Process{}
	for line := range strings.Lines(output) {
		if cells := cut(line, 3); cells != nil {
			if pid, _ := strconv.Atoi(cells[1]); gpu.ValidPID(pid) {
				byGPU[cells[0]] = append(byGPU[cells[0]], metric.Process{PID: pid, MemoryGiB: memory.Number(cells[2], false)})
			}
		}
	}
	return byGPU
}

var (
	listedGPU      = pattern(`^GPU (\d+):`)
	listedInstance = pattern(`^\s+(MIG \S+)\s+Device\s+(\d+): \(UUID: (\S+)\)`)
	rejectedField  = pattern(`Field "(.*)" is not a valid field`)
	cudaVersion    = pattern(`(?i)CUDA (?:UMD )?Version\s*:\s*(\d+\.\d+)`)
)

// pattern compiles at the first use, since most recordings never run nvidia-smi.
func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// ParseInstances reads the output of -L, and returns the MIG instances of each
// GPU by its index.
func ParseInstances(output string) map[int][]metric.Device {
	byGPU := map[int][]metric.Device{}
	gpu := 0
	for line := range strings.Lines(output) {
		if m := listedGPU().FindStringSubmatch(line); m != nil {
			gpu, _ = strconv.Atoi(m[1])
		} else if m := listedInstance().FindStringSubmatch(line); m != nil {
			index, _ := strconv.Atoi(m[2])
			byGPU[gpu] = append(byGPU[gpu], metric.Device{Index: index, Name: m[1], UUID: m[3]})
		}
	}
	return byGPU
}

// RejectedField returns the field that made nvidia-smi refuse a query, or "".
func RejectedField(output string) string { return submatch(rejectedField(), output) }

// CUDAVersion returns the version in the output of -q, or "".
func CUDAVersion(output string) string { return submatch(cudaVersion(), output) }

func submatch(re *regexp.Regexp, s string) string {
	if m := re.FindStringSubmatch(s); m != nil {
		return m[1]
	}
	return ""
}

// IsDeadGPU reports whether a message says that one GPU cannot be opened.
func IsDeadGPU(message string) bool {
	return strings.Contains(strings.ToLower(message), "unable to determine the device handle")
}
