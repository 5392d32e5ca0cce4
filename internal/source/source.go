// Package source reads the machine's GPUs, whoever made them. It chooses the
// vendor, and knows how each vendor's programs select GPUs, so that no package
// above it has to.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/source/amd"
	"github.com/gpuboard/gpuboard/internal/source/nvidia"
	"github.com/gpuboard/gpuboard/internal/source/nvidia/nvml"
	"github.com/gpuboard/gpuboard/internal/source/nvidia/nvsmi"
	"github.com/gpuboard/gpuboard/metric"
)

// Names lists the sources that [New] knows.
var Names = []string{"auto", "nvml", "smi", "amd"}

// A Driver reads the machine's GPUs. It is safe for concurrent use, but a read
// through NVML may block for good, whatever its context says: see [Ask].
type Driver struct {
	mu     sync.Mutex
	vendor vendor // nil once closed
}

// A vendor reads the GPUs of one maker, one call at a time. Where it can read
// none, its error wraps [gpu.ErrNoGPU] and names the cause and the remedy.
type vendor interface {
	gpu.Reader
	Close()
}

// New returns the source that has one of the [Names]. It touches no driver yet.
func New(name string) (*Driver, error) {
	switch name {
	case "auto":
		both := &fallback{nvml: &nvml.Session{}, smi: &nvsmi.Session{}, root: root()}
		return &Driver{vendor: &auto{nvidia: both, amd: amd.NewSession(amd.At(sysfs()))}}, nil
	case "nvml":
		return &Driver{vendor: &fallback{nvml: &nvml.Session{}, root: root()}}, nil
	case "smi":
		return &Driver{vendor: &fallback{smi: &nvsmi.Session{}, root: root()}}, nil
	case "amd":
		return &Driver{vendor: amd.NewSession(amd.At(sysfs()))}, nil
	}
	return nil, fmt.Errorf("there is no source %q: choose auto, nvml, smi or amd", name)
}

// Read takes one reading. If no GPU can be read, the error names the cause and the
// remedy. The values are the driver's own, and have yet to be made [gpu.Complete].
func (d *Driver) Read(ctx context.Context, r gpu.Request) (metric.Snapshot, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.vendor == nil {
		return metric.Snapshot{}, errors.New("the source is closed")
	}
	return d.vendor.Read(ctx, r)
}

// ReadAndClose is Read and then Close, for a single reading through [Ask].
func (d *Driver) ReadAndClose(ctx context.Context, r gpu.Request) (metric.Snapshot, error) {
	defer d.Close()
	defer r.Progress.Advance(nvidia.AttachTime(root())) // closing undoes the set-up of each GPU
	return d.Read(ctx, r)
}

// Close ends the session with the driver. It waits for a read that is under way, however long.
func (d *Driver) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.vendor != nil {
		d.vendor.Close()
	}
	d.vendor = nil
}

// Built says which of NVIDIA's interfaces this build can use.
func Built() string {
	if nvml.Built {
		return "NVML and nvidia-smi"
	}
	return "nvidia-smi only"
}

// DescribeXid returns the event for one of a device's Xids. Its kind is a note
// unless the GPU is at fault.
func DescribeXid(code int) (kind metric.EventKind, message string) { return nvidia.DescribeXid(code) }

// sysfs returns where sysfs is mounted.
func sysfs() string { return cmp.Or(os.Getenv("GPUBOARD_SYSFS"), "/sys") }

// root returns the machine's files, with its sysfs under sys/ wherever that is mounted.
func root() fs.FS { return rootFS{os.DirFS("/"), os.DirFS(sysfs())} }

type rootFS struct{ root, sys fs.FS }

func (r rootFS) Open(name string) (fs.File, error) {
	if rest, ok := strings.CutPrefix(name, "sys/"); ok {
		return r.sys.Open(rest)
	}
	return r.root.Open(name)
}
