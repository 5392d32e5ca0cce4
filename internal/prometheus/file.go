package prometheus

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// A file is written with each detail sample, within these bounds.
const minFilePeriod, maxFilePeriod = time.Second, 10 * time.Second

// A File is an Exporter's page, kept where node_exporter's textfile collector reads it.
type File struct {
	Path     string
	Exporter *Exporter

	written time.Time
	err     error // of the last attempt
}

// Write takes the next frame, for the Exporter too, and renews the file when that is due.
func (f *File) Write(ctx context.Context, sample *frame.Frame) error {
	_ = f.Exporter.Write(ctx, sample) // it cannot fail
	age := sample.Time.Sub(f.written).Abs()
	if sample.Reading == nil || !isDue(age, sample.Reading.Detail) {
		return f.err
	}
	f.written, f.err = sample.Time, nil
	staged := fmt.Sprintf("%s.%d.new", f.Path, os.Getpid()) // which the collector passes over
	err := os.WriteFile(staged, f.Exporter.Page(), 0o644)
	if err == nil {
		err = os.Rename(staged, f.Path)
	}
	if err != nil {
		_ = os.Remove(staged)
		f.err = fmt.Errorf("cannot write the file for Prometheus: %w", err)
	}
	return f.err
}

func isDue(age time.Duration, detail bool) bool {
	return age >= maxFilePeriod || detail && age >= minFilePeriod
}

// Close removes the file, which the collector would serve for ever.
func (f *File) Close() error {
	if err := os.Remove(f.Path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
