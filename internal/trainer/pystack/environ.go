package pystack

import (
	"bytes"
	"cmp"
	"os"
	"strconv"
	"strings"
)

const (
	maxVariables = 4096
	// maxVariableLength is enough for a list of 16 GPUs by their UUIDs.
	maxVariableLength = 1024
)

// environment returns a process's variables, each ended by a zero byte.
//
// setproctitle writes over those that /proc shows, once it has given the C library
// a copy. It pads with zeros, which no true environment has two of in a row.
func (r *Reader) environment(pid int, m *memory) string {
	if shown := procText(pid, "environ"); strings.Contains(shown, "=") && !strings.Contains(shown, "\x00\x00") {
		return shown
	}
	return r.currentEnvironment(pid, m)
}

// currentEnvironment reads the C library's variables, which include those that the program has set.
func (r *Reader) currentEnvironment(pid int, m *memory) string {
	maps, err := os.Open(procPath(pid, "maps"))
	if err != nil {
		return ""
	}
	defer maps.Close()
	for file := range mappings(maps, "python", "libc.so", "libc-", "ld-musl") {
		if s, _ := r.symbolsOf(pid, file); s.environ != 0 {
			return readStrings(m, m.word(file.address+s.environ))
		}
	}
	return ""
}

// readStrings reads an array of C strings, and leaves out those that are too long.
func readStrings(m *memory, array uint64) string {
	var all []byte
	for i := range uint64(maxVariables) {
		address := m.word(array + 8*i)
		if address == 0 {
			break
		}
		// The next block may not be mapped, so it is read only if the string goes on.
		text := bytes.Clone(m.bytes(address, int(blockSize-address%blockSize)))
		if bytes.IndexByte(text, 0) < 0 {
			text = append(text, m.bytes(address+uint64(len(text)), maxVariableLength)...)
		}
		if end := bytes.IndexByte(text, 0); end >= 0 && end < maxVariableLength {
			all = append(all, text[:end+1]...)
		}
	}
	return string(all)
}

func getenvOf(environ string) func(name string) string {
	environ = "\x00" + environ
	return func(name string) string {
		_, rest, _ := strings.Cut(environ, "\x00"+name+"=")
		value, _, _ := strings.Cut(rest, "\x00")
		return strings.Clone(value)
	}
}

// readVariables takes the rank from the innermost launcher that gives one.
// Lightning's own launcher gives only a local rank.
func (p *Process) readVariables(getenv func(string) string) {
	number := func(names ...string) int {
		for _, name := range names {
			if n, err := strconv.ParseUint(getenv(name), 10, 24); err == nil {
				return int(n)
			}
		}
		return NoRank
	}
	p.Rank = number("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "LOCAL_RANK", "SLURM_PROCID")
	p.LocalRank = number("LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID")
	p.Devices = composeDevices(getenv("ROCR_VISIBLE_DEVICES"), cmp.Or(getenv("HIP_VISIBLE_DEVICES"), getenv("CUDA_VISIBLE_DEVICES")))
}

// worldSize returns the number of ranks in a process's launch, or 0. Scripts often set it themselves.
func (r *Reader) worldSize(p *process, m *memory) int {
	m.reset(p.space)
	getenv := getenvOf(r.currentEnvironment(p.PID, m))
	size, _ := strconv.Atoi(cmp.Or(getenv("WORLD_SIZE"), getenv("OMPI_COMM_WORLD_SIZE"), getenv("PMI_SIZE"), getenv("SLURM_STEP_NUM_TASKS")))
	return size
}

// composeDevices makes one list of devices from two, where the numbers in the inner one
// count what the outer one has left. Equal lists are one that Slurm has set for
// every vendor.
func composeDevices(outer, inner string) string {
	if outer == "" || inner == "" || outer == inner {
		return cmp.Or(outer, inner)
	}
	left, names := strings.Split(outer, ","), strings.Split(inner, ",")
	for i, name := range names {
		if n, err := strconv.ParseUint(name, 10, 16); err == nil && int(n) < len(left) {
			names[i] = left[n]
		}
	}
	return strings.Join(names, ",")
}
