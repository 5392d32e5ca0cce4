// Package wandbtest writes W&B run files with made-up readings, for tests and
// benchmarks that need runs of hours, or versions that are long gone.
package wandbtest

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// Interval is the time between two samples.
const Interval = 15 * time.Second

// A Run describes a file.
type Run struct {
	ID, Name, Host, Sweep string
	Version               string // 0.20.0 by default
	Start                 time.Time
	Samples               int
	GPUs                  []GPU
	Process               []int // the GPUs that have the keys gpu.process.N
	// Stats gives further keys and values for each sample's record.
	Stats func(sample int) []any
	// Row gives the keys and values that are logged after each sample. By default there are none.
	Row      func(sample int) []any
	ExitCode *int
}

// A GPU gives its reading at each sample. Load and memory are percentages.
type GPU func(sample int) (load, memory, temperature float64)

// Training is a GPU that takes its memory and warms up as the run begins.
func Training(sample int) (load, memory, temperature float64) {
	if sample == 0 {
		return 0, 20, 35
	}
	return 97, 60, 65
}

// Steady is a GPU that stays as it is.
func Steady(load, memory, temperature float64) GPU {
	return func(int) (float64, float64, float64) { return load, memory, temperature }
}

// Steps logs a step and a loss after each sample.
func Steps(sample int) []any {
	return []any{"train/global_step", 10 * sample, "train/loss", 1 / float64(1+sample)}
}

// Write writes the run as W&B does, in a directory of its own under dir, and returns the file's path.
func (r Run) Write(dir string) (string, error) {
	path := filepath.Join(dir, "run-"+r.Start.UTC().Format("20060102_150405")+"-"+r.ID, "run-"+r.ID+".wandb")
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return "", err
	}
	return path, os.WriteFile(path, r.Bytes(), 0o666)
}

// Bytes returns the file's content.
func (r Run) Bytes() []byte {
	if r.Version == "" {
		r.Version = "0.20.0"
	}
	records := [][]byte{field(17, text(1, r.ID), text(8, r.Name), text(12, r.Sweep), text(13, r.Host), field(17, timestamp(r.Start)), field(19, text(5, r.Version)))}
	for sample := range r.Samples {
		at := r.Start.Add(time.Duration(sample+1) * Interval)
		records = append(records, field(7, field(2, timestamp(at)), items(3, r.stats(sample))))
		if r.Row != nil {
			records = append(records, field(2, items(1, append(r.Row(sample), "_step", sample, "_timestamp", at.Unix()+1))))
		}
	}
	if r.ExitCode != nil {
		records = append(records, field(18, number(1, uint64(*r.ExitCode))))
	}
	return Frame(records...)
}

func (r Run) stats(sample int) (pairs []any) {
	for i, gpu := range r.GPUs {
		load, memory, temperature := gpu(sample)
		key, watts := fmt.Sprintf("gpu.%d.", i), 60+3*load
		pairs = append(pairs, key+"gpu", load, key+"memory", load/2, key+"memoryAllocated", memory, key+"memoryAllocatedBytes", memory/100*(80<<30),
			key+"temp", temperature, key+"powerWatts", watts, key+"powerPercent", watts/4)
		if slices.Contains(r.Process, i) {
			pairs = append(pairs, fmt.Sprintf("gpu.process.%d.gpu", i), load)
		}
	}
	if r.Stats != nil {
		pairs = append(pairs, r.Stats(sample)...)
	}
	return pairs
}

// Frame returns a file that holds the records.
func Frame(records ...[]byte) []byte {
	const block, header = 32 << 10, 7
	out := []byte(":W&B\xe1\xbe\x00")
	for _, rest := range records {
		for first := true; first || len(rest) > 0; first = false {
			if room := block - len(out)%block; room < header {
				out = append(out, make([]byte, room)...)
			}
			n := min(len(rest), block-len(out)%block-header)
			kind := map[[2]bool]byte{{true, true}: 1, {true, false}: 2, {false, false}: 3, {false, true}: 4}[[2]bool{first, n == len(rest)}]
			chunk := append([]byte{kind}, rest[:n]...)
			out = binary.LittleEndian.AppendUint32(out, crc32.ChecksumIEEE(chunk))
			out, rest = append(binary.LittleEndian.AppendUint16(out, uint16(n)), chunk...), rest[n:]
		}
	}
	return out
}

func items(id protowire.Number, pairs []any) (out []byte) {
	for pair := range slices.Chunk(pairs, 2) {
		out = append(out, field(id, text(1, fmt.Sprint(pair[0])), text(16, fmt.Sprint(pair[1])))...)
	}
	return out
}

func timestamp(t time.Time) []byte {
	return append(number(1, uint64(t.Unix())), number(2, uint64(t.Nanosecond()))...)
}

func field(id protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, id, protowire.BytesType), slices.Concat(parts...))
}

func text(id protowire.Number, s string) []byte { return field(id, []byte(s)) }

func number(id protowire.Number, n uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, id, protowire.VarintType), n)
}
