package frame

// The values of [Failure.Cause].
const (
	CauseException       = "exception"
	CauseCUDAOutOfMemory = "cuda_out_of_memory"
	CauseHostOutOfMemory = "host_out_of_memory"
	CauseNCCL            = "nccl" // a collective failed or timed out, in Gloo too
	CauseCUDAError       = "cuda_error"
	CauseDataWorker      = "data_worker"
	CauseSharedMemory    = "shared_memory"
	CauseDiskFull        = "disk_full"
	CauseScheduler       = "scheduler"
	CauseInterrupted     = "interrupted"
	CauseCrash           = "crash"
)

// The values of [Failure.Reason].
const (
	ReasonTimeLimit   = "time_limit"
	ReasonPreempted   = "preempted"
	ReasonNodeFailure = "node_failure"
	ReasonCancelled   = "cancelled"
	ReasonArguments   = "arguments" // the command line was refused
)

// A Failure says why a job died. What is unknown is zero, the cause too.
//
// It is stored and reported under these keys. It holds names from the code and
// numbers, and must never hold a message: those quote data, paths and tokens.
type Failure struct {
	Cause     string `json:"cause,omitempty"`
	Reason    string `json:"reason,omitempty"`
	Exception string `json:"exception,omitempty"` // its type, without the module

	Rank        *int `json:"rank,omitempty"`         // the first to fail
	FailedRanks int  `json:"failed_ranks,omitempty"` // how many failed alike, if several did
	AllRanks    bool `json:"all_ranks,omitempty"`    // those are all that the launcher had started

	// The user's innermost line. With LastSeen, it comes from the last stack that
	// was sampled, and the rank may have moved on before it died.
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Function string `json:"function,omitempty"`
	LastSeen bool   `json:"last_seen,omitempty"`

	// How the process that failed has ended, which its launcher's status hides.
	Signal   string `json:"signal,omitempty"`
	ExitCode int    `json:"exit_code,omitempty"`

	// Secondary says that this error follows from another's, which was not found.
	Secondary bool `json:"secondary,omitempty"`

	Xid        int         `json:"xid,omitempty"` // that the driver raised just before
	GPUMemory  *GPUMemory  `json:"gpu_memory,omitempty"`
	HostMemory *HostMemory `json:"host_memory,omitempty"`
}

// GPUMemory is the evidence on a GPU that ran out of memory.
type GPUMemory struct {
	// From the allocator's message.
	RequestedGiB   float64 `json:"requested_gib,omitempty"`
	CapacityGiB    float64 `json:"capacity_gib,omitempty"`
	FreeGiB        float64 `json:"free_gib,omitempty"`
	AllocatedGiB   float64 `json:"allocated_gib,omitempty"`   // to tensors
	UnallocatedGiB float64 `json:"unallocated_gib,omitempty"` // but reserved by the allocator
	ProcessGiB     float64 `json:"process_gib,omitempty"`     // all that the process held

	// From the samples.
	OutsideJobGiB float64 `json:"outside_job_gib,omitempty"` // held by processes that are not the job's
	Growth        *Growth `json:"growth,omitempty"`          // while the job trained, if it was steady
}

// The values of [HostMemory.Holder].
const (
	HeldByRank    = "rank"
	HeldByWorkers = "workers" // the child processes of the ranks, such as a DataLoader's
	HeldByJob     = "job"     // where its processes cannot be told apart
)

// HostMemory says whose memory grew most before the host ran out.
type HostMemory struct {
	Holder string `json:"holder"`
	Rank   *int   `json:"rank,omitempty"` // if the job has several
	Growth
}

// A Growth is a rise in memory.
type Growth struct {
	FromGiB float64 `json:"from_gib"`
	ToGiB   float64 `json:"to_gib"`
	Seconds float64 `json:"seconds"`
}

// Call returns the user's line.
func (f *Failure) Call() Call { return Call{File: f.File, Line: f.Line, Function: f.Function} }

// SetCall sets the user's line.
func (f *Failure) SetCall(c Call) { f.File, f.Line, f.Function = c.File, c.Line, c.Function }

// A Precedence says how likely a failure is to be the root of the others in its job.
type Precedence int

// When one rank dies, its peers' collectives fail, and launchers end the rest.
const (
	Unexplained Precedence = iota // nothing is known
	Terminated                    // by SIGTERM or SIGABRT, as launchers and watchdogs do it
	FollowsPeer                   // a timeout, or a closed connection
	Exited                        // with a status, and no word on why
	Crashed                       // by any other signal
	Cancelled                     // by a person or a scheduler
	OwnError
)

// Precedence ranks the failure, which may be nil.
func (f *Failure) Precedence() Precedence {
	switch {
	case f == nil:
		return Unexplained
	case f.Secondary:
		return FollowsPeer
	case f.Cause == "":
		return Exited
	case f.Exception == "" && (f.Signal == "SIGTERM" || f.Signal == "SIGABRT"):
		return Terminated
	case f.Cause == CauseCrash:
		return Crashed
	case f.Cause == CauseScheduler, f.Cause == CauseInterrupted:
		return Cancelled
	}
	return OwnError
}

// IsCtrlC reports whether a person ended the job from its terminal. The failure may be nil.
func (f *Failure) IsCtrlC() bool {
	return f != nil && f.Cause == CauseInterrupted && (f.Exception != "" || f.Signal == "SIGINT")
}
