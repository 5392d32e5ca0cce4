package pystack

import (
	"cmp"
	"os"
	"path"
	"strings"
)

const maxPackageDepth = 16

// An origin says whose code a file holds.
type origin uint8

const (
	fromUser      origin = iota
	fromPackage          // installed, or checked out and known to the markers
	fromPython           // the standard library
	fromGenerator        // written by a program, such as a compiled graph or the script of a command
)

// A file is a Python source file, under names that give away no home directory.
type file struct {
	name   string // as it is shown
	module string // its path from the top of its package, which markers go by
	origin origin
}

// A workspace is what decides how a process's paths are cut.
type workspace struct {
	root string // the process's root directory, as this process reaches it
	cwd  string
	home string

	kernelDir  string // the process's own working directory, as this process reaches it
	notebook   string // the one that Jupyter started the process for, if any
	cells      *cache[[]uint32]
	cellNumber func(file string) int // nil where no process can be asked
}

// file describes a code object's file name.
func (w workspace) file(name string) file {
	if strings.HasPrefix(name, "<") {
		return pseudoFile(name)
	}
	if hash, ok := cellHash(name); ok {
		return w.cell(name, hash)
	}
	if !path.IsAbs(name) {
		name = path.Join(w.cwd, name)
	}
	name = path.Clean(name)
	if module, origin, ok := installed(name); ok {
		return file{name: module, module: module, origin: origin}
	}
	base := path.Base(name)
	if strings.Contains(name, "/torchinductor_") || path.Base(path.Dir(name)) == "bin" && path.Ext(name) == "" {
		return file{name: base, origin: fromGenerator}
	}
	module := w.inPackage(name)
	if module != base && markedPackages[topOf(module)] {
		return file{name: module, module: module, origin: fromPackage}
	}
	return file{name: cmp.Or(w.inCwd(name), module)}
}

// pseudoFile describes code that has no file, such as "<frozen runpy>". Some of
// these names go on to give a path: "<eval_with_key>.0 from /home/...".
func pseudoFile(name string) file {
	name, _, _ = strings.Cut(name, ">")
	if i := strings.LastIndexByte(name, '/'); i >= 0 {
		name = "<" + name[i+1:]
	}
	name += ">"
	for _, typed := range []string{"<stdin", "<ipython-input-", "<python-input-"} {
		if strings.HasPrefix(name, typed) {
			return file{name: name}
		}
	}
	return file{name: name, module: name, origin: fromGenerator}
}

// installed returns the path of a file within the installed packages or the standard library.
func installed(name string) (module string, from origin, ok bool) {
	parts := strings.Split(name, "/")
	for i := len(parts) - 2; i > 0; i-- {
		switch dir := parts[i]; {
		case dir == "site-packages", dir == "dist-packages":
			return path.Join(parts[i+1:]...), fromPackage, true
		case strings.HasPrefix(dir, "python3.") && (parts[i-1] == "lib" || parts[i-1] == "lib64"):
			return path.Join(parts[i+1:]...), fromPython, true
		}
	}
	return "", fromUser, false
}

// inCwd returns a path relative to the working directory, or "" if it lies
// elsewhere or would still name a home directory.
func (w workspace) inCwd(name string) string {
	relative, inside := strings.CutPrefix(name, w.cwd+"/")
	namesHome := strings.HasPrefix(w.home, w.cwd+"/") && strings.HasPrefix(name, w.home+"/")
	if !inside || namesHome || w.cwd == "" || path.Base(w.cwd) == "home" {
		return ""
	}
	return relative
}

// inPackage returns a file's path from the top of its package, or its base name if it is in none.
func (w workspace) inPackage(name string) string {
	dir := path.Dir(name)
	for range maxPackageDepth {
		isHome := dir == w.home || path.Base(path.Dir(dir)) == "home"
		if _, err := os.Stat(w.root + dir + "/__init__.py"); err != nil || isHome {
			break
		}
		dir = path.Dir(dir)
	}
	return strings.TrimPrefix(strings.TrimPrefix(name, dir), "/")
}

// topOf returns the package that a module is in.
func topOf(module string) string {
	top, _, _ := strings.Cut(module, "/")
	return top
}

// isOtherPackage reports whether a file is in an installed package that is no framework.
func (f *file) isOtherPackage() bool {
	return f.origin == fromPackage && !markedPackages[topOf(f.module)]
}
