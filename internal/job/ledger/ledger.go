// Package ledger keeps small lists that one user's gpuboard processes on a host
// share: the claims on GPU memory, and the ranks of a launch.
package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/gpuboard/gpuboard/internal/statedir"
)

const (
	lockTimeout = 5 * time.Second
	lockRetry   = 2 * time.Millisecond
)

// ErrLocked is wrapped by the error of an update that gave up waiting for another process.
var ErrLocked = errors.New("another process holds the lock")

// Update replaces the named list with what change makes of it. No other process
// reads or changes the list in between, so change must be quick. It waits a few
// seconds at most for its turn.
func Update[T any](name string, change func([]T) []T) error {
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	return UpdateContext(ctx, name, change)
}

// UpdateContext is [Update], but waits for its turn until ctx ends.
func UpdateContext[T any](ctx context.Context, name string, change func([]T) []T) error {
	dir, err := statedir.Make()
	if err != nil {
		return err
	}
	path := pathIn(dir, name)

	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w %s", ErrLocked, lock.Path())
	} else if err != nil {
		return fmt.Errorf("cannot lock %s: %w", path, err)
	}
	defer lock.Close()

	var list []T
	before, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if json.Unmarshal(before, &list) != nil {
		list = nil // a damaged list starts afresh, since its entries are only short-lived advice
	}
	after, err := json.Marshal(change(list))
	if err != nil || bytes.Equal(before, after) {
		return err
	}
	if err := os.WriteFile(path+".new", after, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Read returns the named list, or nil. It takes no lock, since an update replaces the whole file.
func Read[T any](name string) (list []T) {
	dir, err := statedir.Find()
	if err != nil {
		return nil
	}
	if text, err := os.ReadFile(pathIn(dir, name)); err != nil || json.Unmarshal(text, &list) != nil {
		return nil
	}
	return list
}

func pathIn(dir, name string) string {
	host, _ := os.Hostname()
	return filepath.Join(dir, name+"-"+url.QueryEscape(host)+".json")
}
