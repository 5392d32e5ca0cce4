package logdir

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/metric"
)

const (
	// Where the user gives no length, a segment takes a tenth of the recording's
	// age, within these bounds. That makes about 700 files in a week.
	ageShare                        = 10
	shortestSegment, longestSegment = 30 * time.Second, 15 * time.Minute
	// A fault ends a segment early, but not one that is younger than this.
	faultSegment = 30 * time.Second
)

// appendsCheaply are the FUSE file systems on which what is written to an open file
// is stored as it comes. Any other may be an object store, and need not say so: GKE's
// driver mounts one with the plain type "fuse", and the bucket's name as the source.
var appendsCheaply = []string{
	"bindfs", "ceph", "ceph-fuse", "encfs", "fuse-overlayfs", "fuse2fs", "glusterfs", "gocryptfs",
	"grpcfuse", "juicefs", "mergerfs", "mfs", "shfs", "sshfs", "unionfs", "unionfs-fuse",
}

// Bucket returns the type of the mount at a directory, which need not exist yet, if
// that may be a bucket. It returns "" for any other file system.
func Bucket(dir string) string {
	dir, err := filepath.EvalSymlinks(existingPart(dir))
	if err != nil {
		return ""
	}
	dir, _ = filepath.Abs(dir)
	mounts, _ := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) {
		return !strings.HasPrefix(dir+"/", strings.TrimSuffix(m.Mountpoint, "/")+"/"), false
	})
	if len(mounts) == 0 {
		return ""
	}
	slices.Reverse(mounts) // of two on one directory, the later is on top
	m := slices.MaxFunc(mounts, func(a, b *mountinfo.Info) int { return len(a.Mountpoint) - len(b.Mountpoint) })
	if !mayBeBucket(m.FSType) {
		return ""
	}
	return m.FSType
}

// mayBeBucket goes by a mount's type alone, since the source can be any name.
func mayBeBucket(fsType string) bool {
	kind, program, _ := strings.Cut(fsType, ".")
	return kind == "fuse" && !slices.Contains(appendsCheaply, program)
}

// segments decides when a segment ends.
type segments struct {
	length       time.Duration // as the user gave it; 0 to grow with the recording
	began, since time.Time     // the recording, and the segment under way
	hasFault     bool
}

// add takes a frame that the segment under way now holds, with its size, and
// reports whether the segment is complete. The first frame is a segment of its
// own, so that the run shows at once.
func (s *segments) add(f *frame.Frame, bytes int64, isUrgent bool) bool {
	if s.began.IsZero() {
		s.began = f.Time
	}
	s.hasFault = s.hasFault || slices.ContainsFunc(f.Events, func(e metric.Event) bool { return e.Kind != metric.EventNote })
	age := f.Time.Sub(s.since).Abs()
	isFull, isFaultDue := age >= s.lengthAt(f.Time) || bytes >= maxInMemory, s.hasFault && age >= faultSegment
	if !isUrgent && !isFull && !isFaultDue {
		return false
	}
	s.since, s.hasFault = f.Time, false
	return true
}

func (s *segments) lengthAt(now time.Time) time.Duration {
	if s.length > 0 {
		return s.length
	}
	return min(max(now.Sub(s.began)/ageShare, shortestSegment), longestSegment)
}

func describeBucket(fsType string) string {
	return fmt.Sprintf("the logdir may be a bucket (its mount is %s), so the recording is written in closed files, of %s at first and %s at most; "+
		"--segment TIME sets their length",
		fsType, plain.Duration(shortestSegment.Seconds()), plain.Duration(longestSegment.Seconds()))
}
