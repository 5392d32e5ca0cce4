//go:build linux && cgo

package launch

/*
#include <stdlib.h>
#include "inherit_linux.h"

static char *inherited_variable(int i) { return inherited_environment[i]; }
*/
import "C"

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"unsafe"
)

// canBeAWitness says that this binary has witness_linux.c.
const canBeAWitness = true

// startProcess starts the command with all that gpuboard inherited, and further variables.
func startProcess(path string, argv, env []string) (*os.Process, error) {
	cPath, cArgv, cEnv := cStrings([]string{path}), cStrings(argv), cStrings(environment(env))
	defer func() {
		for _, s := range slices.Concat(cPath, cArgv, cEnv) {
			C.free(unsafe.Pointer(s))
		}
	}()
	syscall.ForkLock.Lock()
	defer syscall.ForkLock.Unlock()
	pid := C.start_command(cPath[0], &cArgv[0], &cEnv[0])
	if pid < 0 {
		return nil, syscall.Errno(-pid)
	}
	return os.FindProcess(int(pid))
}

// environment returns the inherited one, with the given assignments in place of its own.
func environment(given []string) (env []string) {
	for i := C.int(0); C.inherited_variable(i) != nil; i++ {
		assignment := C.GoString(C.inherited_variable(i))
		name, _, _ := strings.Cut(assignment, "=")
		if !slices.ContainsFunc(given, func(other string) bool { return strings.HasPrefix(other, name+"=") }) {
			env = append(env, assignment)
		}
	}
	return append(env, given...)
}

// cStrings returns a list that ends with NULL. The caller frees its strings.
func cStrings(texts []string) (list []*C.char) {
	for _, text := range texts {
		list = append(list, C.CString(text))
	}
	return append(list, nil)
}
