//go:build unix

package plain

import (
	"strings"
	"testing"
)

func TestPath(t *testing.T) {
	t.Setenv("HOME", "/nfs/people/ada")
	t.Setenv("USER", "lovelace")
	for _, tt := range []struct{ name, dir, want string }{
		{"/nfs/people/ada/work/out/train.log", "/nfs/people/ada/work", "out/train.log"},
		{"/nfs/people/ada/train.log", "/nfs/people/ada/work", "train.log"},
		{"/nfs/people/ada/work", "/nfs/people/ada/work", "work"},
		{"/nfs/people/ada/work/train.log", "/", "train.log"},
		{"/scratch/lovelace/train.log", "/scratch", "train.log"},
		{"/nfs/people/ada/", "/work", "~"},
		{"/home/other", "/work", "~"},
		{"home/other/train.log", "/work", "train.log"},
		{"../other/train.log", "/work", "train.log"},
		{"version_0/metrics.csv", "/work", "version_0/metrics.csv"},
		{".", "/work", "."},
		{"", "/work", ""},
	} {
		if got := Path(tt.name, tt.dir); got != tt.want {
			t.Errorf("%q from %q is %q, want %q", tt.name, tt.dir, got, tt.want)
		}
	}
}

func TestWithoutPaths(t *testing.T) {
	t.Setenv("HOME", "/Users/Ada Lovelace")
	for message, want := range map[string]string{
		"mkdir /home/other/runs/exp1: not a directory":    "mkdir exp1: not a directory",
		"/Users/Ada Lovelace/runs/a was deleted":          "a was deleted",
		`cannot write in "/Users/Ada Lovelace" (/a/b, c)`: `cannot write in "~" (b, c)`,
		`open C:\Users\someone\runs: access is denied`:    "open runs: access is denied",
		"open /dev/nvidia0: 5 MiB/s in job/memory_gib":    "open /dev/nvidia0: 5 MiB/s in job/memory_gib",
		"see http://localhost:6006/a, or 3 / 4":           "see http://localhost:6006/a, or 3 / 4",
	} {
		if got := WithoutPaths(message); got != want {
			t.Errorf("%q became %q, want %q", message, got, want)
		}
	}
}

func TestPaths(t *testing.T) {
	t.Chdir(t.TempDir())
	for want, names := range map[string][]string{
		"runs/a runs/b":   {"runs/a", "./runs/b/"},
		"a/logs b/logs":   {"/home/ada/a/logs", "/home/ada/b/logs"},
		"logs logs (2)":   {"/home/ada/logs", "/mnt/home/ada/logs"},
		"exp1":            {"/home/ada/runs/exp1"},
		"runs/a runs/a ~": {"runs/a", "runs/a", "/home/ada"},
	} {
		if got := strings.Join(Paths(names...), " "); got != want {
			t.Errorf("%q are %q, want %q", names, got, want)
		}
	}
}
