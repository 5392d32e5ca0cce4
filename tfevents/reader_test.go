package tfevents

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protowire"
)

func header(size uint64) []byte {
	b := binary.LittleEndian.AppendUint64(nil, size)
	return binary.LittleEndian.AppendUint32(b, checksum(b))
}

func frame(payload []byte) []byte {
	return binary.LittleEndian.AppendUint32(append(header(uint64(len(payload))), payload...), checksum(payload))
}

// point returns one record with a scalar at the given step.
func point(t testing.TB, step int64) []byte {
	var file bytes.Buffer
	w := NewWriter(&file)
	check(t, w.Flush())
	file.Reset()
	check(t, w.AddScalar("loss", 1, step))
	return file.Bytes()
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// The expected values are those of TensorBoard's EventAccumulator.
func TestRealTrainers(t *testing.T) {
	for _, tt := range []struct {
		dir, tag string
		count    int
		step     int64
		value    float32
	}{
		{"keras/train", "batch_loss", 12, 120, 0.07708995044231415},
		{"keras/validation", "evaluation_loss_vs_iterations", 3, 120, 0.07719314098358154},
		{"lightning/version_0", "train_loss_step", 6, 299, 0.0},
		{"lightning/version_0", "val_loss_step", 900, 899, 0.0},
		{"lightning/version_0", "val_loss_epoch", 3, 299, 0.0},
		{"lightning/version_0", "train_loss_epoch", 3, 299, 6.71237378694695e-39},
		{"lightning/version_1", "train_loss_step", 4, 499, 0.0},
		{"lightning/version_1", "val_loss_step", 600, 599, 0.0},
		{"lightning/version_1", "val_loss_epoch", 2, 499, 0.0},
		{"lightning/version_1", "train_loss_epoch", 2, 499, 0.0},
		{"torch", "loss", 4, 8, 1.0},
	} {
		files, _ := filepath.Glob(filepath.Join("../testdata/trainer-logs", tt.dir, "*tfevents*"))
		data, err := os.ReadFile(files[0])
		check(t, err)
		events, err := drain(NewReader(bytes.NewReader(data)))
		count, step, value := 0, int64(0), 0.0
		for _, e := range events {
			for _, s := range e.Scalars {
				if s.Tag == tt.tag {
					count, step, value = count+1, e.Step, s.Value
				}
			}
		}
		if !errors.Is(err, io.EOF) || count != tt.count || step != tt.step || float32(value) != tt.value {
			t.Errorf("%s %s: %d points, the last %v at %d, then %v", tt.dir, tt.tag, count, value, step, err)
		}
	}
}

func TestTensorScalarForms(t *testing.T) {
	double := binary.LittleEndian.AppendUint64(nil, math.Float64bits(2.5))
	single := binary.LittleEndian.AppendUint32(nil, math.Float32bits(2.5))
	for name, tensor := range map[string][]byte{
		"content":        slices.Concat([]byte{8, typeFloat, 0x22, 4}, single),
		"packed float":   slices.Concat([]byte{8, typeFloat, 0x2a, 4}, single),
		"unpacked float": slices.Concat([]byte{8, typeFloat, 0x2d}, single),
		"packed double":  slices.Concat([]byte{8, typeDouble, 0x32, 8}, double),
		"double content": slices.Concat([]byte{8, typeDouble, 0x22, 8}, double),
	} {
		var file []byte
		for i := range 2 { // only the first value names its plugin
			var e encoder
			summary := e.open(eventSummary)
			value := e.open(summaryValue)
			e.text(valueTag, "loss")
			e.bytes(valueTensor, string(tensor))
			if i == 0 {
				e.metadata(pluginScalars, classScalar, "")
			}
			e.close(value)
			e.close(summary)
			file = append(file, frame(e.b)...)
		}
		got, _ := drain(NewReader(bytes.NewReader(file)))
		want := Event{Scalars: []Scalar{{Tag: "loss", Value: 2.5}}}
		if diff := cmp.Diff([]Event{want, want}, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestEveryTearCanBeResumed(t *testing.T) {
	first, second := point(t, 1), point(t, 2)
	for cut := 1; cut < len(second); cut++ {
		file := bytes.NewBuffer(slices.Concat(first, second[:cut]))
		r := NewReader(file)
		before, err := drain(r)
		if at, ok := errors.AsType[*RecordError](err); !ok || at.Offset != int64(len(first)) || !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("cut at %d: %v", cut, err)
		}
		file.Write(second[cut:])
		after, err := drain(r)
		if got := steps(append(before, after...)); !slices.Equal(got, []int64{1, 2}) || !errors.Is(err, io.EOF) {
			t.Fatalf("cut at %d: steps %v, then %v", cut, got, err)
		}
	}
}

func TestEveryFlippedByteIsCorruption(t *testing.T) {
	first := point(t, 1)
	for i := range first {
		file := slices.Concat(first, point(t, 2), point(t, 3))
		file[len(first)+i] ^= 0x10
		r := NewReader(bytes.NewReader(file))
		got, err := drain(r)
		if at, ok := errors.AsType[*RecordError](err); !ok || at.Offset != int64(len(first)) || !errors.Is(err, ErrCorrupt) || len(got) != 1 {
			t.Fatalf("byte %d: %d events, then %v", i, len(got), err)
		}
		if _, err := r.Next(); !errors.Is(err, ErrCorrupt) {
			t.Fatalf("byte %d: reading went on: %v", i, err)
		}
	}
}

func TestALengthAllocatesNothing(t *testing.T) {
	for _, size := range []uint64{4 << 20, 1 << 40, math.MaxUint64} {
		r := NewReader(bytes.NewReader(append(header(size), "few bytes"...)))
		var err error
		if n := allocated(func() { _, err = r.Next() }); n > 64<<10 {
			t.Errorf("length %d: allocated %d bytes", size, n)
		}
		if _, ok := errors.AsType[*RecordError](err); !ok {
			t.Errorf("length %d: %v", size, err)
		}
	}
}

type countingFile struct {
	*os.File
	read int
}

func (c *countingFile) Read(p []byte) (int, error) {
	n, err := c.File.Read(p)
	c.read += n
	return n, err
}

func TestLargeRecordsAreNotHeld(t *testing.T) {
	graph := frame(protowire.AppendBytes([]byte{4<<3 | 2}, make([]byte, 9<<20)))
	whole := slices.Concat(point(t, 1), graph, point(t, 2))
	for _, skim := range []bool{false, true} {
		path := filepath.Join(t.TempDir(), "events")
		out, err := os.Create(path)
		check(t, err)
		f, err := os.Open(path)
		check(t, err)
		in := &countingFile{File: f}
		r := NewReader(in)
		if skim {
			r = NewSkimmer(in)
		}
		var got []Event
		n := allocated(func() {
			for part := range slices.Chunk(whole, 5<<20) { // the file grows in the middle of the graph
				_, err = out.Write(part)
				check(t, err)
				var events []Event
				events, err = drain(r)
				got = append(got, events...)
			}
		})
		if !slices.Equal(steps(got), []int64{1, 2}) || !errors.Is(err, io.EOF) || n > 1<<20 || skim && in.read > 16<<10 {
			t.Errorf("skim %v: steps %v, then %v; allocated %d and read %d bytes", skim, steps(got), err, n, in.read)
		}
		check(t, errors.Join(out.Close(), f.Close()))
	}
	whole[1<<20] ^= 1
	if _, err := drain(NewReader(bytes.NewReader(whole))); !errors.Is(err, ErrCorrupt) {
		t.Errorf("damage in a large record gave %v", err)
	}
}

// FuzzReader takes its input as a file and, to get past the checksums, as a
// payload. Reading it in two parts must give what reading it whole does.
func FuzzReader(f *testing.F) {
	p := point(f, 1)
	f.Add(p, uint(5))
	f.Add(p[headerSize:len(p)-footerSize], uint(20))
	keras, _ := filepath.Glob("../testdata/trainer-logs/keras/validation/*")
	data, err := os.ReadFile(keras[0])
	check(f, err)
	f.Add(data, uint(100))
	f.Fuzz(func(t *testing.T, data []byte, cut uint) {
		for _, file := range [][]byte{data, frame(data)} {
			want, wantErr := drain(NewReader(bytes.NewReader(file)))
			at := cut % uint(len(file)+1)
			growing := bytes.NewBuffer(slices.Clone(file[:at]))
			r := NewReader(growing)
			got, _ := drain(r)
			growing.Write(file[at:])
			rest, err := drain(r)
			if !slices.Equal(steps(want), steps(append(got, rest...))) || err.Error() != wantErr.Error() {
				t.Errorf("cut at %d: %v, want %v", at, err, wantErr)
			}
		}
	})
}

func TestEventsAreTheCallersToKeep(t *testing.T) {
	var file bytes.Buffer
	w := NewWriter(&file)
	for step := range int64(2000) {
		if err := w.Write(Event{Step: step, Scalars: []Scalar{{Tag: "a", Value: float64(step)}}, Texts: []Text{{Tag: "b", Value: fmt.Sprint(step)}}}); err != nil {
			t.Fatal(err)
		}
	}
	var kept []Event
	r := NewReader(&file)
	for e, err := r.Next(); err == nil; e, err = r.Next() {
		kept = append(kept, e)
	}
	if len(kept) != 2001 {
		t.Fatalf("%d events", len(kept))
	}
	for _, e := range kept[1:] {
		_ = append(e.Scalars, Scalar{}) // must not reach the next one's
		if e.Scalars[0].Value != float64(e.Step) || e.Texts[0].Value != fmt.Sprint(e.Step) {
			t.Fatalf("%+v", e)
		}
	}
}

func TestReusedScalarsAreTheSame(t *testing.T) {
	var file bytes.Buffer
	w := NewWriter(&file)
	for step := range int64(3) {
		if err := w.AddScalar("loss", float64(step), step); err != nil {
			t.Fatal(err)
		}
	}
	r := NewReader(&file)
	r.ReuseScalars = true
	var values []float64
	for e, err := r.Next(); err == nil; e, err = r.Next() {
		for _, s := range e.Scalars {
			values = append(values, s.Value)
		}
	}
	if !slices.Equal(values, []float64{0, 1, 2}) {
		t.Errorf("the values are %v", values)
	}
}
