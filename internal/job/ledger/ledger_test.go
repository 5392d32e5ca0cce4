package ledger

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpuboard/gpuboard/internal/statedir"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

func stateDir(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "state")
	t.Setenv(statedir.Variable, dir)
	return dir
}

func add(name string, n int) error {
	return Update(name, func(list []int) []int { return append(list, n) })
}

func read(t *testing.T, name string) (got []int) {
	t.Helper()
	logtest.Must(t, Update(name, func(list []int) []int { got = list; return list }))
	return got
}

func TestListsAreKeptApartByName(t *testing.T) {
	stateDir(t)
	logtest.Must(t, errors.Join(add("a", 1), add("b", 2), add("a", 3)))
	logtest.Equal(t, "lists", [][]int{read(t, "a"), read(t, "b"), read(t, "c")}, [][]int{{1, 3}, {2}, nil})
}

func TestNoUpdateIsLost(t *testing.T) {
	stateDir(t)
	const writers = 32
	var wg sync.WaitGroup
	for i := range writers {
		wg.Go(func() {
			if err := UpdateContext(t.Context(), "a", func(list []int) []int { return append(list, i) }); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	logtest.Equal(t, "entries", len(read(t, "a")), writers)
}

func TestADamagedListStartsAfresh(t *testing.T) {
	dir := stateDir(t)
	logtest.Must(t, add("a", 1))
	files, _ := filepath.Glob(filepath.Join(dir, "a-*.json"))
	for _, damage := range []string{"", "[1,", `[1,"two"]`} {
		logtest.Must(t, os.WriteFile(files[0], []byte(damage), 0o600))
		logtest.Must(t, add("a", 5))
		logtest.Equal(t, damage, read(t, "a"), []int{5})
	}
}

func TestAHeldLockIsGivenUpInTime(t *testing.T) {
	stateDir(t)
	synctest.Test(t, func(t *testing.T) {
		logtest.Must(t, Update("a", func([]int) []int {
			began := time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			errs := []error{UpdateContext(ctx, "a", func([]int) []int { return []int{9} }), add("a", 9)}
			if !errors.Is(errs[0], ErrLocked) || !errors.Is(errs[1], ErrLocked) || time.Since(began) != time.Second+lockTimeout {
				t.Errorf("after %v: %v", time.Since(began), errs)
			}
			return []int{1}
		}))
		logtest.Equal(t, "list", read(t, "a"), []int{1})
	})
}

func TestADirectoryThatOthersCanChangeIsRefused(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such modes")
	}
	dir := stateDir(t)
	logtest.Must(t, os.Symlink(t.TempDir(), dir))
	logtest.Fails(t, add("a", 1), "only this user can write; "+statedir.Variable)
	logtest.Must(t, errors.Join(os.Remove(dir), os.Mkdir(dir, 0o700), os.Chmod(dir, 0o777)))
	logtest.Fails(t, add("a", 1), "only this user can write")
}
