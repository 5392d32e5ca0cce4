package activity

import (
	"strconv"
	"strings"
)

// A World is what the job's processes tell of the launch that they are part of.
type World struct {
	Launch string // the same on all of its nodes
	Size   int    // its ranks, or 0 if no launcher has said
	Here   int    // those of them that run, or have run, among this job's processes
	// IsConnected says that a rank has a connection to another machine, which may be to a peer.
	IsConnected bool
}

// IsLarger reports whether the job may have ranks that are not among its processes here.
func (w World) IsLarger() bool {
	if w.Size == 0 {
		return w.IsConnected
	}
	return w.Size > w.Here
}

// A rankCounter counts the ranks. It keeps those that have ended, since a dead rank is no remote one.
type rankCounter struct {
	World
	numbers map[int]bool
}

// launchers has the variables of torchrun and its like, Lightning, Open MPI, MPICH and
// Slurm. The inner launcher comes first, where one can run under another.
var launchers = []struct{ marker, rank, size, local string }{
	{"RANK", "RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"},
	{"WORLD_SIZE", "LOCAL_RANK", "WORLD_SIZE", ""},
	{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
	{"PMI_RANK", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
	{"SLURM_STEP_ID", "SLURM_PROCID", "SLURM_NTASKS", ""},
}

// count takes a process's variables. The launcher of a process that is no root is part of the
// job, and so are all the ranks that it has started.
func (c *rankCounter) count(getenv func(string) string, launchedHere func(rankVariable string) bool) {
	for _, l := range launchers {
		size, err := strconv.Atoi(getenv(l.size))
		if getenv(l.marker) == "" || err != nil {
			continue
		}
		number, _ := strconv.Atoi(getenv(l.rank))
		local := 0
		if launchedHere(l.rank) {
			local, _ = strconv.Atoi(getenv(l.local))
		}
		if size > c.Size || c.Launch == "" {
			c.Launch = launchOf(getenv)
		}
		c.add(size, number, local)
		if l.rank == "LOCAL_RANK" {
			c.add(size, 0, 0) // Lightning's first rank starts the others, and has no variables itself
		}
		return
	}
}

// add takes a rank. Only the largest launch counts, since a launcher's own launch has a rank for each node.
func (c *rankCounter) add(size, number, local int) {
	if size > c.Size {
		c.Size, c.Here, c.numbers = size, 0, map[int]bool{}
	}
	if size == c.Size && size > 0 {
		c.numbers[number] = true
		c.Here = max(c.Here, len(c.numbers), local)
	}
}

func launchOf(getenv func(string) string) string {
	var values []string
	for _, name := range []string{"MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID", "SLURM_JOB_ID", "PMIX_NAMESPACE"} {
		values = append(values, getenv(name))
	}
	return strings.Join(values, " ")
}
