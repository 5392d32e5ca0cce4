package pystack

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuboard/gpuboard/internal/plain"
)

// So much is read in the search for a cell's notebook.
const maxNotebooks, maxNotebookBytes = 32, 32 << 20

// cellHash reads the name that Jupyter's kernel gives to a cell's code, "ipykernel_<PID>/<hash of its text>.py".
func cellHash(codeName string) (hash string, ok bool) {
	pid, inKernelDir := strings.CutPrefix(path.Base(path.Dir(codeName)), "ipykernel_")
	hash, isPython := strings.CutSuffix(path.Base(codeName), ".py")
	return hash, inKernelDir && isPython && isDigits(pid) && isDigits(hash)
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// cell names the code of a notebook's cell "train.ipynb cell 4", counting cells as
// Jupyter's status bar does. One that has not been saved is "Cell In[7]", as in a traceback.
func (w workspace) cell(codeName, hash string) file {
	if n, err := strconv.ParseUint(hash, 10, 32); err == nil {
		for _, name := range w.notebooks() {
			if i := slices.Index(w.cellHashes(name), uint32(n)); i >= 0 {
				return file{name: fmt.Sprintf("%s cell %d", plain.Line(path.Base(name)), i+1)}
			}
		}
	}
	if w.cellNumber != nil {
		if n := w.cellNumber(codeName); n > 0 {
			return file{name: fmt.Sprintf("Cell In[%d]", n)}
		}
	}
	return file{name: "<cell " + hash + ">"}
}

// notebooks returns the session's own, and then the newest in the kernel's directory.
func (w workspace) notebooks() (names []string) {
	var found []fs.FileInfo
	look := func(name string) (fs.FileInfo, bool) {
		info, err := os.Stat(name)
		return info, err == nil && info.Mode().IsRegular() && info.Size() <= maxNotebookBytes
	}
	entries, _ := os.ReadDir(w.kernelDir) // without them, the cell goes by its number
	for _, e := range entries {
		if path.Ext(e.Name()) != ".ipynb" {
			continue
		}
		if info, ok := look(path.Join(w.kernelDir, e.Name())); ok {
			found = append(found, info)
		}
	}
	slices.SortStableFunc(found, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	if _, ok := look(w.root + w.notebook); ok {
		names = append(names, w.root+w.notebook)
	}
	left := int64(maxNotebookBytes)
	for _, info := range found[:min(len(found), maxNotebooks)] {
		left -= info.Size()
		if left >= 0 {
			names = append(names, path.Join(w.kernelDir, info.Name()))
		}
	}
	return names
}

// cellHashes returns the hash of each cell of a notebook. Nothing else of it is kept.
func (w workspace) cellHashes(name string) []uint32 {
	info, err := os.Stat(name)
	if err != nil {
		return nil
	}
	return w.cells.load(fmt.Sprint(name, info.Size(), info.ModTime().UnixNano()), func() (hashes []uint32) {
		var notebook struct{ Cells []struct{ Source cellSource } }
		if data, err := os.ReadFile(name); err != nil || json.Unmarshal(data, &notebook) != nil {
			return nil
		}
		for _, c := range notebook.Cells {
			hashes = append(hashes, murmur2([]byte(c.Source)))
		}
		return hashes
	})
}

// A cellSource is stored as one string, or as a list of its lines.
type cellSource string

func (s *cellSource) UnmarshalJSON(data []byte) error {
	var lines []string
	if json.Unmarshal(data, &lines) != nil {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = cellSource(strings.Join(lines, ""))
	return nil
}

// murmur2 is the 32-bit MurmurHash2, with ipykernel's seed.
func murmur2(data []byte) uint32 {
	const seed, m = 0xC70F6907, 0x5BD1E995
	h := seed ^ uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		k := binary.LittleEndian.Uint32(data) * m
		h = h*m ^ (k^k>>24)*m
	}
	if len(data) > 0 {
		var tail [4]byte
		copy(tail[:], data)
		h = (h ^ binary.LittleEndian.Uint32(tail[:])) * m
	}
	h = (h ^ h>>13) * m
	return h ^ h>>15
}
