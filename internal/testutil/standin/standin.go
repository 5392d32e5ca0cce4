// Package standin builds stand-ins for NVIDIA's driver, for tests and
// benchmarks: a libnvidia-ml.so.1 that the real go-nvml loads, and an nvidia-smi.
//
// Both follow a script, the file named by $STANDIN, which may be appended to
// while they run. A line is "WHO KEY VALUE", and the last one that applies wins.
// WHO is * for all, a GPU's index, or "0/1" for a MIG instance. A VALUE of "!N"
// fails with NVML's return code N. [Defaults] has the keys of the metrics; the
// others are:
//
//	processes 12:300 34:-1   PIDs and MiB, where -1 is unknown; also "graphics" and "mps"
//	instances 2              turns MIG on
//	mig 1                    turns MIG on, even with no instance
//	one_pool 1               makes the instances compute instances of one GPU instance
//	attach 1.5               seconds that a process's first use of the GPU takes
//	attach_in_init 1         spends those of all GPUs in the start of NVML
//	energy 5                 sets the counter, in Wh, which otherwise follows power
//	c2c 1                    puts the GPU on a module with a CPU, which adds 200 W to that counter
//	xid 79                   raises one Xid error, on a GPU or an instance
//	lost !15                 fails every call on the GPU
//	driver !9                fails the start of NVML and of nvidia-smi
//	nvml !999                fails every NVML call
//	hang 1                   blocks every call, or NVML's on one GPU, until "hang 0"
//	crash 1                  makes every NVML call a segmentation fault
//	banner TEXT              is printed to stdout when the library is loaded
//	log PATH                 appends the name of every call to a file
//	frozen 1                 ends the script, and makes calls cheap
//	smi_rejects FIELD        an unknown field
//	smi_warns TEXT           a line after the rows, with exit status 14
//	smi_gives_up 1           no rows while any GPU is lost
package standin

import (
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

//go:embed c
var sources embed.FS

// Defaults is the start of every script: two busy GPUs. Memory is in MiB.
const Defaults = `* gpus 2
* version 590.48.01
* name Stand-in H100
* capability 9.0
* cores 16896
* gpm 1
* sm 81
* tensor 43
* fp32 4
* dram 35
* occupancy 30
* pcie_rx 1200
* pcie_tx 300
* nvlink_rx 5000
* nvlink_tx 4000
* fan 40
* limit 700
* clock_sm 1980
* clock_memory 2619
* temperature 61
* power 312.5
* reasons 0
* total 81920
* reserved 512
* used 20480
* busy 11
* load 97
`

// A Kit is the directory that holds the built stand-ins.
type Kit string

// The parts of a Kit. Each is a directory to put on a search path.
const (
	NewDriver = "new" // for LD_LIBRARY_PATH
	OldDriver = "old"
	Early535  = "535"
	SMI       = "smi" // for PATH
	sysfs     = "sys" // has a bus without cards, so that the developer's own stay out of tests
)

// Dir returns the directory of one part.
func (k Kit) Dir(part string) string { return filepath.Join(string(k), part) }

// Build compiles the stand-ins into dir with gcc. It must run within this module.
func Build(dir string) (Kit, error) {
	kit := Kit(dir)
	if err := os.RemoveAll(kit.Dir("c")); err != nil {
		return "", err
	}
	if err := os.MkdirAll(kit.Dir(sysfs+"/bus"), 0o777); err != nil {
		return "", err
	}
	if err := os.CopyFS(dir, sources); err != nil {
		return "", err
	}
	const binding = "github.com/NVIDIA/go-nvml/pkg/nvml"
	list := exec.Command("go", "list", "-f", "{{.Dir}}", binding)
	list.Stderr = os.Stderr
	header, err := list.Output()
	if err != nil {
		return "", fmt.Errorf("finding %s: %w", binding, err)
	}
	library := []string{"-shared", "-fPIC", "-Wl,-soname,libnvidia-ml.so.1", "-isystem", strings.TrimSpace(string(header)), "c/nvml.c"}
	for output, args := range map[string][]string{
		NewDriver + "/libnvidia-ml.so.1": library,
		OldDriver + "/libnvidia-ml.so.1": append([]string{"-DOLD_DRIVER"}, library...),
		Early535 + "/libnvidia-ml.so.1":  append([]string{"-DEARLY_535"}, library...),
		SMI + "/nvidia-smi":              {"c/smi.c"},
	} {
		if err := os.MkdirAll(kit.Dir(filepath.Dir(output)), 0o777); err != nil {
			return "", err
		}
		gcc := exec.Command("gcc", append([]string{"-O1", "-Wall", "-pthread", "-o", output}, args...)...)
		gcc.Dir = dir
		if out, err := gcc.CombinedOutput(); err != nil {
			return "", fmt.Errorf("building %s: %w\n%s", output, err, out)
		}
	}
	return kit, nil
}

// A Script is the path of a script.
type Script string

// NewScript starts a script in dir, with the Defaults and then the lines.
func NewScript(dir string, lines ...string) (Script, error) {
	s := Script(filepath.Join(dir, "standin.txt"))
	if err := os.WriteFile(string(s), []byte(Defaults), 0o666); err != nil {
		return "", err
	}
	return s, s.Add(lines...)
}

// Add appends lines, which take effect together.
func (s Script) Add(lines ...string) error {
	f, err := os.OpenFile(string(s), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.WriteString(strings.Join(lines, "\n") + "\n")
	return err
}

// Env returns the variables under which a program sees the new driver and
// nvidia-smi, following the script.
func (k Kit) Env(s Script) []string {
	return []string{
		"STANDIN=" + string(s),
		"GPUBOARD_SYSFS=" + k.Dir(sysfs),
		"LD_LIBRARY_PATH=" + k.Dir(NewDriver),
		"PATH=" + k.Dir(SMI) + string(os.PathListSeparator) + os.Getenv("PATH"),
	}
}
