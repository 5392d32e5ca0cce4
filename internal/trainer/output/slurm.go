package output

import (
	"context"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	// srunDescriptors is how many of srun's descriptors may be that of its --output.
	srunDescriptors = 32
	scontrolLimit   = 3 * time.Second
)

// takeSlurmFiles finds where srun puts a task's output. The task prints to a pipe,
// which Slurm's daemon reads, and srun writes the file.
func (f *Finder) takeSlurmFiles() {
	if f.job.Getenv == nil || f.job.Getenv("SLURM_STEP_ID") == "" {
		return
	}
	id := f.job.Getenv("SLURM_JOB_ID")
	if _, err := strconv.ParseUint(id, 10, 64); err != nil {
		return
	}
	before := len(f.Files())
	sruns := f.sruns(id)
	for _, srun := range sruns {
		f.relays = append(f.relays, srun.pid)
		for fd := 1; fd < srunDescriptors; fd++ {
			d := descriptor{srun.pid, fd}
			if s, _ := d.state(); s.writes {
				f.take(d, d.target(), false)
			}
		}
	}
	for _, file := range f.Files()[before:] {
		file.shared.Store(len(sruns) > 1) // nothing says which of them is this job's
	}
	if len(sruns) > 0 || before > 0 {
		return
	}
	// The batch script runs on the first node.
	node := f.job.Getenv("SLURM_NODEID")
	open := func(path string) bool {
		return f.open(path, &File{Path: path, Start: atEnd, Remote: node != "" && node != "0"})
	}
	if !open(filepath.Join(f.job.Getenv("SLURM_SUBMIT_DIR"), "slurm-"+id+".out")) {
		for _, path := range batchFiles(id) {
			open(path)
		}
	}
}

// sruns returns those that a batch script on this machine has started. Each has a child of the same name.
func (f *Finder) sruns(id string) (found []*process) {
	sruns := selectProcesses(f.others, func(p *process) bool { return p.readStat() && p.name == "srun" })
	for _, p := range sruns {
		if parent := f.others[p.parent]; parent != nil && parent.name == "srun" {
			continue
		}
		if strings.Contains("\x00"+p.read("environ"), "\x00SLURM_JOB_ID="+id+"\x00") {
			found = append(found, p)
		}
	}
	return found
}

// batchFiles asks Slurm for a batch job's standard output and error.
func batchFiles(id string) (paths []string) {
	ctx, cancel := context.WithTimeout(context.Background(), scontrolLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, "scontrol", "show", "job", id)
	cmd.WaitDelay = scontrolLimit
	text, _ := cmd.Output() // a container has no scontrol
	for line := range strings.Lines(string(text)) {
		if key, path, _ := strings.Cut(strings.TrimSpace(line), "="); key == "StdOut" || key == "StdErr" {
			paths = append(paths, path)
		}
	}
	return paths
}
