//go:build linux && cgo && !nonvml

package nvml

import (
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/dl"
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/source/nvidia"
)

// Built says whether this build can use NVML.
const Built = true

// A library knows which functions the installed driver has.
type library struct {
	dl    *dl.DynamicLibrary
	known map[string]bool
	query *gpmQuery // nil until a GPU has GPM
}

// load opens the library ahead of go-nvml, which hides the loader's error and
// looks in only one place. go-nvml then finds it loaded.
func load() (*library, error) {
	var first error
	for _, path := range []string{"libnvidia-ml.so.1", "/usr/lib/wsl/lib/libnvidia-ml.so.1"} {
		lib := &library{dl: dl.New(path, dl.RTLD_LAZY|dl.RTLD_GLOBAL), known: map[string]bool{}}
		err := lib.dl.Open()
		if err == nil && !lib.has("nvmlInit_v2", "nvmlShutdown", "nvmlDeviceGetCount_v2", "nvmlDeviceGetHandleByIndex_v2") {
			err = fmt.Errorf("%s lacks basic functions", path)
		}
		if err == nil {
			return lib, nil
		}
		if first == nil {
			first = err
		}
	}
	return nil, &nvidia.Error{Code: nvidia.NotInstalled, Text: "NVML: " + first.Error()}
}

// has reports whether the driver has all of the symbols.
func (l *library) has(symbols ...string) bool {
	for _, symbol := range symbols {
		found, ok := l.known[symbol]
		if !ok {
			found = l.dl.Lookup(symbol) == nil
			l.known[symbol] = found
		}
		if !found {
			return false
		}
	}
	return true
}

// hasVersion reports whether the driver has any of the versions of a function
// among which go-nvml chooses by itself.
func (l *library) hasVersion(symbol string) bool {
	return l.has(symbol) || l.has(symbol+"_v2") || l.has(symbol+"_v3")
}

// ask makes a call if the driver has its symbol. It gives the zero value on any failure.
func ask[T any](l *library, symbol string, call func() (T, nvml.Return)) (value T, ok bool) {
	if l.has(symbol) {
		if v, ret := call(); ret == nvml.SUCCESS {
			return v, true
		}
	}
	return value, false
}

// unsupported reports whether a code means that the metric does not exist here.
func unsupported(ret nvml.Return) bool { return ret == nvml.ERROR_NOT_SUPPORTED || outdated(ret) }

// outdated reports whether another version of the call may work.
func outdated(ret nvml.Return) bool {
	return ret == nvml.ERROR_FUNCTION_NOT_FOUND || ret == nvml.ERROR_ARGUMENT_VERSION_MISMATCH || ret == nvml.ERROR_DEPRECATED
}

// describe turns a return code into an error. It does not use go-nvml's texts,
// since go-nvml asks the driver for them, which may hang.
func describe(ret nvml.Return) error {
	text := map[nvml.Return]string{
		nvml.ERROR_UNINITIALIZED:           "the session has ended",
		nvml.ERROR_NO_PERMISSION:           "insufficient permissions",
		nvml.ERROR_DRIVER_NOT_LOADED:       "driver not loaded",
		nvml.ERROR_TIMEOUT:                 "timeout",
		nvml.ERROR_GPU_IS_LOST:             "GPU is lost",
		nvml.ERROR_RESET_REQUIRED:          "GPU requires reset",
		nvml.ERROR_GPU_NOT_FOUND:           "GPU not found",
		nvml.ERROR_OPERATING_SYSTEM:        "blocked by the operating system",
		nvml.ERROR_LIB_RM_VERSION_MISMATCH: "driver/library version mismatch",
		nvml.ERROR_UNKNOWN:                 "unknown error",
	}[ret]
	if text == "" {
		text = fmt.Sprintf("error %d", int(ret))
	}
	err := &nvidia.Error{Code: int(ret), Text: "NVML: " + text}
	if ret == nvml.ERROR_GPU_IS_LOST || ret == nvml.ERROR_RESET_REQUIRED || ret == nvml.ERROR_GPU_NOT_FOUND {
		return fmt.Errorf("%w (%w)", gpu.ErrLost, err)
	}
	return err
}
