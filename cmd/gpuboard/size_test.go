//go:build linux && cgo

package main

import (
	"debug/elf"
	"slices"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// A program that looks up methods by name, as any executed template does, must keep every
// exported method. That adds megabytes of code, and code is most of the resident memory.
func TestTheLinkerCanDropUnusedMethods(t *testing.T) {
	file, err := elf.Open(binary)
	must(t, err)
	defer file.Close()
	symbols, err := file.Symbols()
	must(t, err)
	has := func(name string) bool {
		return slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })
	}
	logtest.Equal(t, "links main and MethodByName", []bool{has("main.main"), has("reflect.Value.MethodByName")}, []bool{true, false})
}
