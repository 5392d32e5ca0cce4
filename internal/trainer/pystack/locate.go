package pystack

import (
	"bufio"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// releaseCandidate is the level, in Py_Version, from which a version's structs are frozen.
const releaseCandidate = 0xC

var errNotPython = errors.New("not Python")

// A mapping is the start of a file in an address space.
type mapping struct {
	address uint64
	file    string // its device and inode
	path    string
}

// mappings returns the starts of a process's files whose names have one of the prefixes.
// Its executable comes first.
func mappings(maps io.Reader, prefixes ...string) iter.Seq[mapping] {
	return func(yield func(mapping) bool) {
		for lines := bufio.NewScanner(maps); lines.Scan(); {
			name := path.Base(lines.Text())
			if !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
				continue
			}
			if file, ok := parseMapping(lines.Text()); ok && !yield(file) {
				return
			}
		}
	}
}

// parseMapping parses a line of /proc/PID/maps, if it is the start of a file.
func parseMapping(line string) (mapping, bool) {
	fields := strings.SplitN(line, " ", 6) // addresses, permissions, offset, device, inode, path
	if len(fields) < 6 || strings.Trim(fields[2], "0") != "" {
		return mapping{}, false
	}
	start, _, _ := strings.Cut(fields[0], "-")
	address, err := strconv.ParseUint(start, 16, 64)
	return mapping{address, fields[3] + " " + fields[4], strings.TrimLeft(fields[5], " ")}, err == nil
}

// symbols are the addresses in an ELF file, counted from where it is loaded.
type symbols struct {
	runtime, codeType uint64
	version           uint64 // 0 in Python 3.10
	environ           uint64 // in the C library, or in an executable that has taken the variable over
	err               error  // why the file is no interpreter of use
}

func readSymbols(file io.ReaderAt) symbols {
	f, err := elf.NewFile(file)
	if err != nil {
		return symbols{err: errNotPython}
	}
	all, _ := f.DynamicSymbols() // without them, it is not Python
	first := slices.IndexFunc(f.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD })
	find := func(name string) uint64 {
		i := slices.IndexFunc(all, func(s elf.Symbol) bool { return s.Name == name && s.Section != elf.SHN_UNDEF })
		if i < 0 || first < 0 {
			return 0
		}
		return all[i].Value - (f.Progs[first].Vaddr - f.Progs[first].Off)
	}
	s := symbols{runtime: find("_PyRuntime"), codeType: find("PyCode_Type"), version: find("Py_Version"), environ: cmp.Or(find("environ"), find("__environ"))}
	switch {
	case find("Py_GetVersion") == 0: // such as an executable that leaves the work to libpython
		s.err = errNotPython
	case f.Class != elf.ELFCLASS64 || f.Data != elf.ELFDATA2LSB:
		s.err = unsupported("a 32-bit or big-endian Python")
	case find("PyAIter_Check") == 0: // which came with 3.10
		s.err = unsupported("a Python older than 3.10")
	case s.runtime == 0 || s.codeType == 0:
		s.err = unsupported("a Python that hides its symbols")
	}
	return s
}

// locate finds the interpreter in a process. Its executable comes first in the
// list, and so counts before a libpython that an extension has pulled in.
func (r *Reader) locate(pid int, m *memory) (*interpreter, error) {
	maps, err := os.Open(procPath(pid, "maps"))
	if err != nil {
		return nil, err
	}
	defer maps.Close()
	for file := range mappings(maps, "python", "libpython") {
		s, err := r.symbolsOf(pid, file)
		if err != nil {
			return nil, err
		}
		if !errors.Is(s.err, errNotPython) {
			return s.load(m, file.address)
		}
	}
	return nil, errNotPython
}

func (r *Reader) symbolsOf(pid int, file mapping) (symbols, error) {
	if s, known := r.symbols.get(file.file); known {
		return s, nil
	}
	f, err := openMapped(pid, file.path)
	if err != nil {
		return symbols{}, err
	}
	defer f.Close()
	s := readSymbols(f)
	r.symbols.put(file.file, s)
	return s, nil
}

// openMapped opens a file as a process sees it, which may be inside a container.
// Its executable can be opened even after an upgrade has replaced it.
func openMapped(pid int, name string) (*os.File, error) {
	if exe, _ := os.Readlink(procPath(pid, "exe")); exe == name {
		return os.Open(procPath(pid, "exe"))
	}
	if strings.HasSuffix(name, " (deleted)") {
		return nil, errReplaced
	}
	return os.Open(procPath(pid, "root") + name)
}

// load returns the interpreter of a file that is loaded at an address.
func (s symbols) load(m *memory, address uint64) (*interpreter, error) {
	if s.err != nil {
		return nil, s.err
	}
	minor := 10
	if s.version != 0 {
		version := m.word(address + s.version)
		if m.err != nil {
			return nil, m.err
		}
		major, level := version>>24, version>>4&15
		minor = int(version >> 16 & 255)
		switch {
		case major != 3:
			return nil, errTorn // the loader has not finished mapping the file
		case level < releaseCandidate:
			return nil, unsupported(fmt.Sprintf("an alpha or beta of Python 3.%d", minor))
		}
	}
	return newInterpreter(m, minor, address+s.runtime, address+s.codeType)
}
