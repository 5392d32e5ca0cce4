package logdir

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// recoverSpools delivers what dead recorders of a logdir have left on this host. What it
// cannot deliver stays, and it then reports false. It also clears away the empty spools
// of any logdir.
func recoverSpools(logDir string, claim func(name string) (string, error)) (ok bool) {
	ok = true
	for _, s := range spools() {
		if (len(s.files()) == 0 || string(s.address.LogDir) == logDir) && s.tryLock() {
			ok = s.deliver(claim) == nil && ok
			s.close()
		}
	}
	return ok
}

// recoverSiblings delivers what dead recorders have left for the other fresh logdirs beside
// this one, since no recording goes into those again.
func recoverSiblings(logDir string) {
	for _, s := range spools() {
		other := string(s.address.LogDir)
		isSibling := other != logDir && filepath.Dir(other) == filepath.Dir(logDir)
		if isSibling && s.address.IsFresh && s.tryLock() {
			_ = s.deliver(func(name string) (string, error) { return Claim(other, name) }) // what fails stays
			s.close()
		}
	}
}

func (s *spool) deliver(claim func(name string) (string, error)) error {
	for _, path := range s.files() {
		if len(s.address.Dir) == 0 {
			dir, err := claim(s.address.Name)
			if err != nil {
				return err
			}
			s.setDir(dir)
		}
		if err := deliverFile(path, string(s.address.Dir)); err != nil {
			return err
		}
	}
	return nil
}

func deliverFile(path, dir string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	return (&pendingFile{name: filepath.Base(path), file: f, spooled: info.Size()}).deliver(dir)
}

// SpoolsUnder returns the spools in which samples wait for the logdirs under an absolute
// path. It does not touch that path.
func SpoolsUnder(root string) (dirs []string) {
	for _, s := range spools() {
		if name, err := filepath.Rel(root, string(s.address.LogDir)); err == nil && filepath.IsLocal(name) && s.files() != nil {
			dirs = append(dirs, s.dir)
		}
	}
	return dirs
}

// A spooledRun is the part of a run that waits on this host.
type spooledRun struct {
	Dir            // by the name that it will most likely have
	isClaimed bool // that name is certain
}

// spooledUnder returns what waits to be written under a directory, which need not exist.
func spooledUnder(root string) (runs []spooledRun) {
	for _, s := range spools() {
		a := s.address
		dir := cmp.Or(string(a.Dir), filepath.Join(string(a.LogDir), Parent, a.Name))
		if name, ok := nameWithin(root, dir); ok {
			if files := s.files(); files != nil {
				runs = append(runs, spooledRun{Dir{name, files}, len(a.Dir) > 0})
			}
		}
	}
	return runs
}

// nameWithin follows the links of root alone, since the other may be on a disk that hangs.
func nameWithin(root, dir string) (string, bool) {
	root, _ = filepath.Abs(root) // without a working directory, nothing matches
	for _, spelling := range []string{root, resolve(root)} {
		if name, err := filepath.Rel(spelling, dir); err == nil && filepath.IsLocal(name) {
			return filepath.ToSlash(name), true
		}
	}
	return "", false
}

// resolve follows the links in the part of a path that exists.
func resolve(path string) string {
	existing := existingPart(path)
	resolved, err := filepath.EvalSymlinks(existing)
	if err != nil {
		return path
	}
	return filepath.Join(resolved, strings.TrimPrefix(path, existing))
}

// withSpooled adds the spooled files to the runs that were found after them. A file that
// has been delivered in between counts once.
func withSpooled(runs []Dir, spooled []spooledRun) []Dir {
	for _, s := range spooled {
		i := slices.IndexFunc(runs, func(run Dir) bool { return run.Name == s.Name && s.isClaimed })
		if i < 0 {
			if exists(s.Files[0]) {
				runs = append(runs, Dir{freeName(runs, s.Name), s.Files})
			}
			continue
		}
		files := slices.Concat(runs[i].Files, s.Files)
		slices.SortStableFunc(files, func(a, b string) int { return strings.Compare(filepath.Base(a), filepath.Base(b)) })
		runs[i].Files = slices.CompactFunc(files, func(a, b string) bool { return filepath.Base(a) == filepath.Base(b) })
	}
	return runs
}

// freeName numbers a name that is taken, as [Fresh] will.
func freeName(runs []Dir, base string) string {
	name := base
	for n := 2; slices.ContainsFunc(runs, func(run Dir) bool { return run.Name == name }); n++ {
		name = base + "." + strconv.Itoa(n)
	}
	return name
}

// RunsSince returns the directories of the runs that recorders of one name have begun
// in a logdir since a given time.
func RunsSince(logDir, name string, since time.Time) (dirs []string) {
	entries, _ := os.ReadDir(filepath.Join(logDir, Parent)) // what was listed will do
	isNamed := regexp.MustCompile(`^` + regexp.QuoteMeta(name) + `(\.[0-9a-f]+)*$`).MatchString
	for _, e := range entries {
		if !isNamed(e.Name()) {
			continue
		}
		dir := filepath.Join(logDir, Parent, e.Name())
		files, _ := os.ReadDir(dir)
		first := slices.IndexFunc(files, func(f os.DirEntry) bool { return IsEventFile(f.Name()) })
		if first >= 0 && files[first].Name() >= FileName(since, 0) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
