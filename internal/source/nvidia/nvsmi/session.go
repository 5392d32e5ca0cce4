// Package nvsmi reads GPUs by running nvidia-smi.
package nvsmi

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/source/nvidia"
	"github.com/gpuboard/gpuboard/internal/source/nvidia/smicsv"
	"github.com/gpuboard/gpuboard/metric"
)

const format = "--format=csv,noheader,nounits"

// ErrNoHandle is the error of a GPU for which nvidia-smi prints no row.
var ErrNoHandle = fmt.Errorf("%w (nvidia-smi cannot open it)", gpu.ErrLost)

// A Session runs one child at a time. The zero value is ready to use. It is not
// safe for concurrent use.
type Session struct {
	Path   string   // of nvidia-smi; by default it is looked up on PATH
	Fields []string // to query, all by default; those that the driver rejects are removed

	child     child
	columns   []smicsv.Column
	alive     string // a list for -i, while a dead GPU spoils the plain query
	dead      int    // how many GPUs that list leaves out
	indexOf   map[string]int
	instances map[int][]metric.Device
	cuda      *string
}

// Read reads the GPUs. A lost one is listed with its error, and Read fails if
// none can be read. A detail reading takes further launches of nvidia-smi.
func (s *Session) Read(ctx context.Context, request gpu.Request) (metric.Snapshot, error) {
	detail := !request.Quick
	s.child.progress = request.Progress
	if detail {
		s.alive, s.dead = "", 0 // ask for all GPUs again, in case a dead one is back
	}
	a, err := s.query(ctx, s.alive)
	if len(a.rows) > 0 {
		a.dead += s.dead
	} else if a.dead > 0 {
		a, err = s.queryEach(ctx)
	}
	snapshot := metric.Snapshot{Source: "smi", Devices: s.identify(a)}
	if !gpu.AnyAlive(snapshot.Devices) {
		s.alive, s.dead = "", 0
		return snapshot, cmp.Or(err, a.failure())
	}
	snapshot.DriverVersion = a.rows[0].DriverVersion
	snapshot.Notes = []string{"no SM, tensor, PCIe or NVLink activity and no Xid errors through nvidia-smi; NVML gives them"}
	for _, message := range a.messages {
		snapshot.Warnings = append(snapshot.Warnings, "nvidia-smi says: "+message)
	}
	inMIGMode := map[int]bool{}
	for _, r := range a.rows {
		if r.MIG {
			inMIGMode[r.Index] = true
		}
	}
	if len(inMIGMode) > 0 {
		snapshot.Notes = append(snapshot.Notes, "nvidia-smi's CSV gives no memory for each MIG instance; NVML does")
	}
	s.addDetail(ctx, &snapshot, detail, inMIGMode)
	return snapshot, nil
}

// An answer is what one or more queries gave.
type answer struct {
	rows     []smicsv.Row
	messages []string
	dead     int // GPUs that nvidia-smi could not open
	status   int
}

func (a answer) failure() error {
	text := strings.Join(a.messages, " ")
	switch {
	case a.dead > 0 || len(a.rows) > 0:
		text = "every GPU is lost"
	case text == "":
		text = fmt.Sprintf("no output, and exit status %d", a.status)
	case strings.Contains(text, "No devices were found"):
		a.status = nvidia.NoDevices
	}
	return &nvidia.Error{Code: a.status, Text: fmt.Sprintf("nvidia-smi: %.300s", text)}
}

// query asks for the listed GPUs, or all. Good rows count whatever the exit status.
func (s *Session) query(ctx context.Context, ids string) (answer, error) {
	if s.Fields == nil {
		s.Fields = smicsv.Query()
	}
	for {
		args := []string{"--query-gpu=" + strings.Join(s.Fields, ","), format}
		if ids != "" {
			args = append(args, "-i", ids)
		}
		output, status, err := s.child.run(ctx, s.Path, args...)
		if i := slices.Index(s.Fields, smicsv.RejectedField(output)); i > 0 { // without the index there are no rows
			s.Fields = slices.Delete(s.Fields, i, i+1)
			continue
		}
		if len(s.columns) != len(s.Fields) {
			s.columns = nil
			for _, f := range s.Fields {
				s.columns = append(s.columns, smicsv.Lookup(f))
			}
		}
		rows, messages := smicsv.ParseQuery(s.columns, output)
		a := answer{rows: rows, dead: len(messages), status: status}
		a.messages = slices.DeleteFunc(messages, smicsv.IsDeadGPU)
		a.dead -= len(a.messages)
		return a, err
	}
}

// queryEach asks GPU by GPU, since some versions print no row while any is dead.
func (s *Session) queryEach(ctx context.Context) (all answer, err error) {
	const maxGPUs = 32
	var alive []string
	dead := 0
	for i := 0; i < maxGPUs && err == nil; i++ {
		var a answer
		a, err = s.query(ctx, strconv.Itoa(i))
		if len(a.rows) == 0 && a.dead > 0 {
			dead++
			continue
		}
		all.dead = dead
		if len(a.rows) == 0 {
			break // past the last GPU
		}
		all.rows, alive = append(all.rows, a.rows[0]), append(alive, strconv.Itoa(i))
	}
	if all.dead == 0 && err == nil { // it may have come back meanwhile
		if again, err := s.query(ctx, ""); len(again.rows) > 0 {
			s.alive, s.dead = "", 0
			return again, err
		}
	}
	s.alive, s.dead = strings.Join(alive, ","), all.dead
	all.dead = max(all.dead, 1)
	return all, err
}

// identify orders the rows by index, and fills the indices left over with the
// GPUs that gave no row.
func (s *Session) identify(a answer) []metric.Device {
	var gpus, unplaced []metric.Device
	if s.indexOf == nil {
		s.indexOf = map[string]int{}
	}
	for _, r := range a.rows {
		index, known := s.indexOf[r.UUID]
		switch {
		case r.Index != smicsv.NoIndex:
			s.indexOf[r.UUID] = r.Index
		case known:
			r.Index = index
		default:
			unplaced = append(unplaced, r.Device)
			continue
		}
		gpus = append(gpus, r.Device)
	}
	for range a.dead {
		unplaced = append(unplaced, metric.Device{Err: ErrNoHandle})
	}
	for _, d := range unplaced {
		for d.Index = 0; slices.ContainsFunc(gpus, func(g metric.Device) bool { return g.Index == d.Index }); {
			d.Index++
		}
		gpus = append(gpus, d)
	}
	slices.SortStableFunc(gpus, func(a, b metric.Device) int { return a.Index - b.Index })
	return gpus
}

// addDetail adds what takes launches of its own. One that fails leaves its part out.
func (s *Session) addDetail(ctx context.Context, snapshot *metric.Snapshot, detail bool, inMIGMode map[int]bool) {
	var processes map[string][]metric.Process
	if detail {
		output, status, err := s.child.run(ctx, s.Path, "--query-compute-apps="+smicsv.ProcessQuery, format)
		processes = smicsv.ParseProcesses(output)
		if len(processes) == 0 && (err != nil || status != 0) {
			processes = nil
		}
		s.instances = nil
		if len(inMIGMode) > 0 {
			output, _, _ = s.child.run(ctx, s.Path, "-L")
			s.instances = smicsv.ParseInstances(output)
		}
		if s.cuda == nil {
			output, _, _ = s.child.run(ctx, s.Path, "-q", "-d", "COMPUTE")
			s.cuda = new(smicsv.CUDAVersion(output))
		}
	}
	if s.cuda != nil {
		snapshot.CUDAVersion = *s.cuda
	}
	for i := range snapshot.Devices {
		if d := &snapshot.Devices[i]; !gpu.Lost(d) {
			if processes != nil {
				d.Processes = append([]metric.Process{}, processes[d.UUID]...)
			}
			if inMIGMode[d.Index] {
				d.Instances = append([]metric.Device{}, s.instances[d.Index]...)
			}
		}
	}
}
