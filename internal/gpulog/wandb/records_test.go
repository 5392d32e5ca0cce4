package wandb

import (
	"bytes"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/internal/testutil/wandbtest"
	"github.com/gpuboard/gpuboard/tfevents"
)

// fixture was written by the real library: see testdata/record.py.
const fixture = "testdata/run-fixture1.wandb"

func readFixture(t testing.TB) []byte {
	data, err := os.ReadFile(fixture)
	logtest.Must(t, err)
	return data
}

func countRecords(data []byte) (n int, err error) {
	r, err := newRecordReader(bytes.NewReader(data))
	for ; err == nil; n++ {
		if _, err = r.next(); err != nil {
			break
		}
	}
	if err == io.EOF { //nolint:errorlint // it must be the plain one
		err = nil
	}
	return n, err
}

func TestAFileMayEndAnywhere(t *testing.T) {
	data, before := readFixture(t), 0
	for size := 0; size <= len(data); size++ {
		if nearEdge := (size+16)%blockSize < 32; !nearEdge && size%61 != 0 && size != len(data) {
			continue
		}
		n, err := countRecords(data[:size])
		if err != nil || n < before {
			t.Fatalf("%d bytes give %d records after %d, and %v", size, n, before, err)
		}
		before = n
	}
	if before < 30 {
		t.Errorf("the whole file has %d records", before)
	}
}

func TestRecordsAtTheEndOfABlock(t *testing.T) {
	for room := range 2 * chunkHeaderSize {
		n, err := countRecords(wandbtest.Frame(make([]byte, blockSize-headerSize-chunkHeaderSize-room), []byte("second"), []byte("third")))
		if n != 3 || err != nil {
			t.Errorf("with %d bytes left: %d records, and %v", room, n, err)
		}
	}
}

func TestDamage(t *testing.T) {
	data := readFixture(t)
	whole, _ := countRecords(data)
	changed := func(at int, b byte) []byte { return slices.Concat(data[:at], []byte{b}, data[at+1:]) }
	for want, file := range map[string][]byte{
		"not a W&B run file":       []byte("timestamp,index\n"),
		"version 9":                changed(6, 9),
		"damaged at byte 32768":    changed(blockSize+100, '?'),
		"damaged at byte 7":        changed(headerSize+5, 0xff), // a length past the block
		"damaged at byte 65536":    slices.Concat(data[:2*blockSize], make([]byte, 100), data[2*blockSize+100:]),
		"64 MiB, which is the lim": wandbtest.Frame(make([]byte, maxRecord+1)),
	} {
		_, err := countRecords(file)
		logtest.Fails(t, err, want)
	}
	n, err := countRecords(slices.Concat(data[:len(data)-3], make([]byte, 3*blockSize)))
	if err != nil || n != whole-1 {
		t.Errorf("an end that a crash has left blank: %d of %d records, and %v", n, whole, err)
	}
}

// Checksums would keep a fuzzer out of the records, so the input is tried as a record too.
func FuzzImport(f *testing.F) {
	small := wandbtest.Run{ID: "a", Start: day, Samples: 3, GPUs: []wandbtest.GPU{wandbtest.Training, busy}, Row: wandbtest.Steps, ExitCode: new(1)}.Bytes()
	f.Add(small)
	for _, file := range [][]byte{small, readFixture(f)} {
		r, _ := newRecordReader(bytes.NewReader(file))
		for record, err := r.next(); err == nil; record, err = r.next() {
			if len(record) < 4000 {
				f.Add(slices.Clone(record))
			}
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, file := range [][]byte{data, append(slices.Clip(small), wandbtest.Frame(data[:min(len(data), 4000)])[headerSize:]...)} {
			r, err := readRun(bytes.NewReader(file))
			if err != nil || len(r.machines) == 0 {
				continue
			}
			if _, err := logdir.Name(jobName(r.identity)); err != nil {
				t.Error(err)
			}
			m := &member{run: r, footprint: newFootprint(r)}
			group([]*member{m, {run: r, footprint: m.footprint}})
			for i, machine := range r.machines {
				if len(m.owned[i].gpus) == 0 {
					t.Error("the job has no GPU")
				}
				logtest.Must(t, r.record(logdir.Into(tfevents.NewWriter(io.Discard)), "run", "node", machine, m.owned[i]))
			}
		}
	})
}
