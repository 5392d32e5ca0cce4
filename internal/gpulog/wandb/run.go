package wandb

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

// The fields of a Record that are read. Config, summaries and console text are not.
const (
	historyRecord     = 2
	statsRecord       = 7
	telemetryRecord   = 11
	runRecord         = 17
	exitRecord        = 18
	environmentRecord = 26
)

// A run is what one file says.
type run struct {
	identity
	version  string // of wandb
	exitCode *int   // nil if the run was killed, or still goes on
	history  history
	env      environment
	// machines has one element, unless several nodes share the run.
	machines []*machine
	// mixesStats says that a record had readings of both the host and a GPU.
	mixesStats bool
}

// An identity tells a run from others. A resumed run has the same id, and a later start.
type identity struct {
	id, project, name string
	start             time.Time
	host              string // is compared, and never stored
	inSweep           bool
}

// readRun reads a whole file.
func readRun(in io.Reader) (*run, error) {
	r := &run{}
	if err := r.read(in, func() bool { return false }); err != nil {
		return nil, err
	}
	r.machines = slices.DeleteFunc(r.machines, func(m *machine) bool { return len(m.samples) == 0 })
	for _, m := range r.machines {
		m.sort()
	}
	return r, nil
}

// readIdentity reads a file only as far as the run's start.
func readIdentity(in io.Reader) (identity, error) {
	r := &run{}
	err := r.read(in, func() bool { return !r.start.IsZero() })
	return r.identity, err
}

func (r *run) read(in io.Reader, enough func() bool) error {
	records, err := newRecordReader(in)
	for err == nil && !enough() {
		var record message
		if record, err = records.next(); err == nil {
			err = r.add(record)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (r *run) add(record message) error {
	const version, exitCode = 5, 1
	for id, f := range record.fields() {
		switch id {
		case historyRecord:
			r.history.add(f.message)
		case statsRecord:
			return r.addStats(f.message)
		case telemetryRecord:
			r.version = cmp.Or(f.text(version), r.version)
		case runRecord:
			r.addRun(f.message)
		case exitRecord:
			r.exitCode = new(int(int32(f.get(exitCode).number)))
		case environmentRecord:
			r.env.add(f.message)
		}
	}
	return nil
}

// addRun reads a RunRecord, of which a run that is renamed has several.
func (r *run) addRun(m message) {
	const id, project, displayName, sweepID, host, startTime, telemetry, version = 1, 3, 8, 12, 13, 17, 19, 5
	r.id, r.host = cmp.Or(r.id, m.text(id)), cmp.Or(r.host, m.text(host))
	r.project, r.name = cmp.Or(m.text(project), r.project), cmp.Or(m.text(displayName), r.name)
	r.start = cmp.Or(r.start, m.get(startTime).time())
	r.inSweep = r.inSweep || m.text(sweepID) != ""
	r.version = cmp.Or(m.get(telemetry).text(version), r.version)
}

// isAveraged reports whether each reading is a mean since the one before, as up
// to version 0.17. Those versions also put the host and the GPUs in one record.
func (r *run) isAveraged() bool {
	var major, minor int
	if _, err := fmt.Sscanf(r.version, "%d.%d", &major, &minor); err != nil {
		return r.mixesStats
	}
	return major == 0 && minor < 18
}
