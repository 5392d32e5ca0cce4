//go:build linux && cgo && !nonvml

package nvml

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

static void *find_function(const char *name) { return dlsym(RTLD_DEFAULT, name); }
*/
import "C"

import (
	"reflect"
	"unsafe"
)

// findFunction returns a function of the driver's, to be called without go-nvml, or nil.
func findFunction(symbol string) unsafe.Pointer {
	name := C.CString(symbol)
	defer C.free(unsafe.Pointer(name))
	return C.find_function(name)
}

// rawHandle returns the driver's pointer inside an nvml.Device or an nvml.GpmSample.
// go-nvml exports the field, but not its struct.
func rawHandle(wrapper any) uintptr { return reflect.ValueOf(wrapper).FieldByName("Handle").Pointer() }
