package monitor

import (
	"context"
	"math"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/sample"
	"github.com/gpuboard/gpuboard/internal/source"
	"github.com/gpuboard/gpuboard/internal/source/wrapped"
	"github.com/gpuboard/gpuboard/metric"
)

// ErrNoGPU is wrapped by the error of [Read], [Wait] and a [Driver] when no GPU
// can be read, whatever the cause.
var ErrNoGPU = gpu.ErrNoGPU

// A Driver is a built-in [Source]: a way to reach a GPU's driver.
type Driver string

// The built-in sources.
const (
	Auto Driver = "auto" // NVML, and nvidia-smi for as long as that fails; AMD where those find no GPU
	NVML Driver = "nvml"
	SMI  Driver = "smi" // nvidia-smi, which keeps the driver's library out of the process
	AMD  Driver = "amd" // the amdgpu driver's files in sysfs, on Linux
)

// Read reads every GPU of the machine.
//
// With the context that a monitor gives its Source, the driver stays open from
// Start to Stop. So a Source of yours can wrap a Driver at no loss, if it passes
// that context on. With any other, Read opens the driver and closes it again,
// and gives up if the driver makes no progress for 6 s. Its start may take 3 s
// more for each GPU.
//
// A value that no GPU can have is left out, and named in the device's Err.
func (d Driver) Read(ctx context.Context) (metric.Snapshot, error) {
	if call := wrapped.FromContext(ctx); call.Drivers[string(d)] != nil {
		snapshot, err := call.Drivers[string(d)].Read(ctx, call.Request)
		gpu.CompleteAll(snapshot.Devices)
		return snapshot, err
	}
	driver, err := source.New(string(d))
	if err != nil {
		return metric.Snapshot{}, err
	}
	snapshot, err := source.Ask(ctx, source.Patience, driver.ReadAndClose)
	snapshot.Time, snapshot.Detail = time.Now(), true
	for _, card := range gpu.All(snapshot.Devices) {
		card.Values.Set(metric.XidErrors, math.NaN()) // they are counted only while the driver is open
	}
	return snapshot, err
}

// Read returns one reading of the GPUs that the environment shows, as it does for
// [Config], in the order of their indices. If there are none, the error names the
// cause and the remedy. Running totals count from the driver's own origin, and what
// takes two readings is missing.
func Read(ctx context.Context) (metric.Snapshot, error) {
	snapshot, err := Auto.Read(ctx)
	if err == nil {
		snapshot.Devices, err = source.Visible().Usable(snapshot.Devices)
	}
	return snapshot, err
}

// openSource returns a caller's choice of source, or the default, as one that keeps its
// driver open from the first reading until Close.
func openSource(s Source) (sample.Source, error) {
	if s == nil {
		s = Auto
	}
	name, isBuiltIn := s.(Driver)
	if !isBuiltIn {
		return openCustom(s), nil
	}
	driver, err := source.New(string(name))
	if err != nil {
		return sample.Source{}, err
	}
	return sample.Source{Read: driver.Read, Close: driver.Close}, nil
}

// openCustom keeps every Driver at hand, since a caller's Source may wrap any.
func openCustom(s Source) sample.Source {
	var drivers []*source.Driver
	byName := map[string]gpu.Reader{}
	for _, name := range source.Names {
		driver, _ := source.New(name) // it fails only for another name
		drivers, byName[name] = append(drivers, driver), driver
	}
	return sample.Source{
		Read: func(ctx context.Context, r gpu.Request) (metric.Snapshot, error) {
			snapshot, err := s.Read(wrapped.NewContext(ctx, wrapped.Call{Request: r, Drivers: byName}))
			return gpu.CloneReading(snapshot), err
		},
		Close: func() {
			for _, driver := range drivers {
				driver.Close()
			}
		},
	}
}
