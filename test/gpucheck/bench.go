package main

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

//go:embed jobs/*.py
var jobs embed.FS

// jobLimit is how long a job may outlast its length. PyTorch can take minutes to load from a file server.
const jobLimit = 5 * time.Minute

var errNoTorch = errors.New("no PyTorch with a GPU")

// A bench runs the jobs, and keeps all that they leave in one directory.
type bench struct {
	dir, python, gpuboard string
	scale                 float64

	version  string // gpuboard's
	torch    string // its version and its GPU
	torchErr error
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

// prepare fails only if gpuboard cannot be run. Without PyTorch, the readings can still be compared.
func (b *bench) prepare(ctx context.Context) (err error) {
	self, _ := os.Executable()
	for _, program := range []*string{&b.gpuboard, &b.python} {
		*program = cmp.Or(*program, filepath.Join(filepath.Dir(self), "gpuboard"))
		if strings.ContainsRune(*program, filepath.Separator) { // the jobs run in another directory
			*program, _ = filepath.Abs(*program)
		}
	}
	version, err := exec.CommandContext(ctx, b.gpuboard, "--version").Output()
	if err != nil {
		return fmt.Errorf("cannot run gpuboard: %w; put it beside gpucheck, or name it with -gpuboard", err)
	}
	b.version = strings.TrimSpace(string(version))
	if entries, _ := os.ReadDir(b.dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; give -out a new directory", b.dir)
	}
	if err := os.CopyFS(b.dir, jobs); err != nil {
		return err
	}
	if _, err := b.output(ctx, "info.txt", 0, b.gpuboard, "info"); err != nil {
		return err
	}
	probe, err := b.output(ctx, "torch.txt", 0, b.python, "jobs/common.py")
	if b.torch = strings.TrimSpace(string(probe)); err != nil {
		b.torchErr = fmt.Errorf("%w: %w; -python names another Python", errNoTorch, err)
	}
	return nil
}

func (b *bench) describeTorch() string { return cmp.Or(b.torch, "no PyTorch") }

// output runs a command in the directory, and returns its stdout. All that it prints goes to the log.
func (b *bench) output(ctx context.Context, log string, length time.Duration, argv ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, length+jobLimit)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = b.dir, environment(), &stdout, &stderr
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 30*time.Second
	err := cmd.Run()
	if err != nil {
		lines := strings.Split(strings.TrimSpace(stderr.String()), "\n")
		err = fmt.Errorf("%w (%s; see %s)", err, lines[len(lines)-1], log)
	}
	return stdout.Bytes(), cmp.Or(err, os.WriteFile(b.path(log), slices.Concat(stdout.Bytes(), stderr.Bytes()), 0o666))
}

// environment shows the jobs and gpuboard one GPU: the first that this process is shown.
func environment() []string {
	first, _, _ := strings.Cut(cmp.Or(os.Getenv("CUDA_VISIBLE_DEVICES"), "0"), ",")
	return append(os.Environ(), "CUDA_VISIBLE_DEVICES="+first, "PYTHONDONTWRITEBYTECODE=1")
}

// A job is a function in jobs/, which is given a length and prints its truth as JSON.
type job struct {
	name   string // of its recording and its log
	script string
	length time.Duration
	flags  []string // for gpuboard run
	isBare bool     // it runs without gpuboard
}

// A truth is what a job has measured itself, with CUDA events.
type truth struct {
	Seconds        float64         `json:"seconds"`
	IdleSeconds    map[int]float64 `json:"idle_seconds"` // by line
	SpinSeconds    float64         `json:"spin_seconds"`
	SecondsPerStep float64         `json:"seconds_per_step"`
}

// A report is the part of "gpuboard report --json" that is judged.
type report struct {
	Budget struct {
		Working, Waiting float64
	}
	Causes   []cause
	Findings []finding
	Runs     []struct {
		Seconds float64
		Outcome struct {
			EndedAsHung bool `json:"ended_as_hung"`
		}
		Efficiency map[string]float64
	}
}

type finding struct{ Kind string }

type cause struct {
	Phase, File, Function string
	Line                  int
	Seconds               float64 `json:"gpu_seconds"`
	Ambiguous             bool
}

func (b *bench) scaled(length time.Duration) time.Duration {
	return time.Duration(b.scale * float64(length))
}

// run runs a job. Unless that is bare, the report has one run.
func (b *bench) run(ctx context.Context, j job) (t truth, r report, err error) {
	if b.torchErr != nil {
		return t, r, b.torchErr
	}
	file, function, _ := strings.Cut(j.script, " ")
	argv := []string{b.python, "jobs/" + file, function, fmt.Sprint(b.scaled(j.length).Seconds())}
	if !j.isBare {
		argv = slices.Concat([]string{b.gpuboard, "run", "--strict", "--logdir", j.name}, j.flags, []string{"--"}, argv)
	}
	printed, err := b.output(ctx, j.name+".txt", b.scaled(j.length), argv...)
	if err == nil {
		lines := bytes.Split(bytes.TrimSpace(printed), []byte("\n"))
		err = json.Unmarshal(lines[len(lines)-1], &t)
	}
	if j.isBare {
		return t, r, err
	}
	jobErr := err // expected, if gpuboard has ended the job
	if printed, err = b.output(ctx, j.name+".json", 0, b.gpuboard, "report", "--json", j.name); err == nil {
		err = json.Unmarshal(printed, &r)
	}
	switch {
	case err != nil:
		return t, r, cmp.Or(jobErr, err)
	case len(r.Runs) != 1:
		return t, r, fmt.Errorf("the recorder left %d runs; see %s.txt", len(r.Runs), j.name)
	case !r.Runs[0].Outcome.EndedAsHung:
		return t, r, jobErr
	}
	return t, r, nil
}
