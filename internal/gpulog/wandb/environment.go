package wandb

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// An environment is what W&B notes of the machine and the command. Only the GPUs'
// models and sizes are stored; the rest helps to tell jobs apart.
type environment struct {
	models  []model // by index
	model   string  // of all GPUs
	cpus    float64
	command []string
	slurm   map[string]string // by the variable's name in lower case, without SLURM_
}

type model struct {
	name  string
	bytes float64
}

// add reads an EnvironmentRecord, of which each holds a part.
func (e *environment) add(m message) {
	const (
		arg, program, cpus, gpuType, apple, nvidia, amd, slurm = 5, 6, 17, 18, 23, 24, 26, 27
		name, memory, amdSeries                                = 1, 2, 8
		key, value                                             = 1, 2
	)
	var part environment
	for id, f := range m.fields() {
		switch id {
		case arg, program:
			part.command = append(part.command, string(f.message))
		case cpus:
			part.cpus = float64(f.number)
		case gpuType:
			part.model = string(f.message)
		case apple:
			part.model = cmp.Or(part.model, f.text(name))
		case nvidia:
			part.models = append(part.models, model{f.text(name), float64(f.get(memory).number)})
		case amd:
			part.models = append(part.models, model{name: f.text(amdSeries)})
		case slurm:
			if part.slurm == nil {
				part.slurm = map[string]string{}
			}
			part.slurm[f.text(key)] = f.text(value)
		}
	}
	e.complete(part)
}

// addMetadata reads the file beside a run's, which versions before 0.21 have in
// place of the record. A run can do without it.
func (e *environment) addMetadata(runFile string) {
	const maxSize = 4 << 20
	path := filepath.Join(filepath.Dir(runFile), "files", "wandb-metadata.json")
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return
	}
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	type device struct {
		Name     string
		OldTotal json.Number `json:"memory_total"`
		Total    json.Number `json:"memoryTotal"`
	}
	var metadata struct {
		GPU, Program string
		Args         []string
		Slurm        map[string]string
		CPUs         float64  `json:"cpu_count_logical"`
		OldDevices   []device `json:"gpu_devices"`
		Devices      []device `json:"gpu_nvidia"`
	}
	_ = json.NewDecoder(io.LimitReader(file, maxSize)).Decode(&metadata) // a key of another type costs only its own value
	part := environment{model: metadata.GPU, cpus: metadata.CPUs, slurm: metadata.Slurm}
	if metadata.Program != "" {
		part.command = slices.Concat(metadata.Args, []string{metadata.Program})
	}
	for _, d := range slices.Concat(metadata.OldDevices, metadata.Devices) {
		bytes, _ := cmp.Or(d.Total, d.OldTotal).Float64() // 0 stands for unknown
		part.models = append(part.models, model{d.Name, bytes})
	}
	e.complete(part)
}

// complete fills in what e lacks.
func (e *environment) complete(from environment) {
	e.model, e.cpus = cmp.Or(e.model, from.model), cmp.Or(e.cpus, from.cpus)
	if e.models == nil {
		e.models = from.models
	}
	if e.command == nil {
		e.command = from.command
	}
	if e.slurm == nil {
		e.slurm = from.slurm
	}
}

func (e *environment) modelOf(index int) model {
	if index < len(e.models) {
		return model{cmp.Or(e.models[index].name, e.model), e.models[index].bytes}
	}
	return model{name: e.model}
}

// differsInCommand reports whether two runs are known to have had other arguments
// than a launcher gives its ranks.
func (e *environment) differsInCommand(other *environment) bool {
	return e.command != nil && other.command != nil && !slices.Equal(withoutRank(e.command), withoutRank(other.command))
}

func withoutRank(command []string) (rest []string) {
	for i := 0; i < len(command); i++ {
		switch flag, _, hasValue := strings.Cut(command[i], "="); {
		case !strings.HasSuffix(flag, "rank"):
			rest = append(rest, command[i])
		case !hasValue:
			i++
		}
	}
	return rest
}

// allocation returns those of the recorded GPUs that Slurm gave the job, or nil if
// that is not known. Where Slurm hides the others, the job's are numbered anew.
func (e *environment) allocation(recorded []int) (given []int) {
	for text := range strings.SplitSeq(cmp.Or(e.slurm["step_gpus"], e.slurm["job_gpus"]), ",") {
		if index, err := strconv.Atoi(text); err == nil {
			given = append(given, index)
		}
	}
	if count, _ := strconv.Atoi(e.slurm["gpus_on_node"]); cmp.Or(len(given), count) == len(recorded) {
		return recorded
	}
	if slices.ContainsFunc(given, func(index int) bool { return !slices.Contains(recorded, index) }) {
		return nil
	}
	return given
}
