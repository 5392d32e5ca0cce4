// Package bucket is a stand-in for a mounted object store: a FUSE file system
// with the rules of mountpoint-s3, over a directory that plays the bucket.
//
// A new file reaches the bucket only when it is closed. No file can be changed,
// renamed or deleted. A directory is known only to the mount that made it, until
// a file lies in it.
package bucket

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// Mount returns a new mount of the bucket, as another machine would have one. It is
// made as GKE's driver makes it: of the plain type "fuse", with the bucket's name as its
// source. It skips the test where FUSE cannot be mounted.
func Mount(t testing.TB, bucket string) string {
	t.Helper()
	dir := t.TempDir()
	device, err := syscall.Open("/dev/fuse", syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	if err == nil {
		err = syscall.Mount("my-checkpoints", dir, "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=%d,group_id=%d", device, os.Getuid(), os.Getgid()))
	}
	if err != nil {
		t.Skipf("cannot mount a FUSE file system, which takes root: %v", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_FORCE|syscall.MNT_DETACH) })
	if _, err := fs.Mount(fmt.Sprintf("/dev/fd/%d", device), &directory{object: object{bucket: bucket}}, nil); err != nil {
		t.Fatal(err)
	}
	refusePolling(t, dir)
	return dir
}

// refusePolling has the kernel learn that the mount cannot be polled. Otherwise it asks
// when Go first opens a file there, in a call that holds up the garbage collector, and
// with that the server in this process. go-fuse does so itself only for a mount of its own.
func refusePolling(t testing.TB, dir string) {
	fd, err := syscall.Open(filepath.Join(dir, ".go-fuse-epoll-hack"), syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(fd)
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0) // the answer does not matter
}

// An object is a file or a directory of the mount.
type object struct {
	fs.Inode
	bucket string
}

func (o *object) path() string { return filepath.Join(o.bucket, o.Path(nil)) }

func (o *object) Getattr(_ context.Context, _ fs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	out.Mode = 0o755
	if info, err := os.Stat(o.path()); err == nil {
		out.Size = uint64(info.Size())
	}
	return 0
}

type directory struct{ object }

func (d *directory) child(ctx context.Context, isDir bool) *fs.Inode {
	if isDir {
		return d.NewPersistentInode(ctx, &directory{object{bucket: d.bucket}}, fs.StableAttr{Mode: fuse.S_IFDIR})
	}
	return d.NewPersistentInode(ctx, &file{object: object{bucket: d.bucket}}, fs.StableAttr{})
}

func (d *directory) Lookup(ctx context.Context, name string, _ *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	if known := d.GetChild(name); known != nil {
		return known, 0
	}
	info, err := os.Stat(filepath.Join(d.path(), name))
	if err != nil {
		return nil, syscall.ENOENT
	}
	return d.child(ctx, info.IsDir()), 0
}

func (d *directory) Readdir(context.Context) (fs.DirStream, syscall.Errno) {
	return fs.NewLoopbackDirStream(d.path())
}

func (d *directory) Mkdir(ctx context.Context, _ string, _ uint32, _ *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	return d.child(ctx, true), 0
}

func (d *directory) Create(ctx context.Context, _ string, flags, _ uint32, _ *fuse.EntryOut) (*fs.Inode, fs.FileHandle, uint32, syscall.Errno) {
	if flags&syscall.O_APPEND != 0 {
		return nil, nil, 0, syscall.EINVAL
	}
	node := d.child(ctx, false)
	return node, &upload{file: node.Operations().(*file)}, fuse.FOPEN_DIRECT_IO, 0
}

func (*directory) Unlink(context.Context, string) syscall.Errno { return syscall.EPERM }

type file struct{ object }

func (f *file) Open(_ context.Context, flags uint32) (fs.FileHandle, uint32, syscall.Errno) {
	if flags&syscall.O_ACCMODE != syscall.O_RDONLY {
		return nil, 0, syscall.EPERM
	}
	fd, err := syscall.Open(f.path(), syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, 0, syscall.EPERM // it is still being written
	}
	return fs.NewLoopbackFile(fd), fuse.FOPEN_DIRECT_IO, 0
}

// An upload is a new file that is held open.
type upload struct {
	file *file
	mu   sync.Mutex
	data []byte
}

func (u *upload) Write(_ context.Context, data []byte, offset int64) (uint32, syscall.Errno) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if offset != int64(len(u.data)) {
		return 0, syscall.EINVAL
	}
	u.data = append(u.data, data...)
	return uint32(len(data)), 0
}

// Flush is the close of a file. The object appears whole, or not at all.
func (u *upload) Flush(context.Context) syscall.Errno {
	u.mu.Lock()
	defer u.mu.Unlock()
	path := u.file.path()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return fs.ToErrno(err)
	}
	staged := filepath.Join(filepath.Dir(path), ".upload")
	if err := os.WriteFile(staged, u.data, 0o666); err != nil {
		return fs.ToErrno(err)
	}
	return fs.ToErrno(os.Rename(staged, path))
}
