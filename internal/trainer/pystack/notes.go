package pystack

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
)

// An unsupported error names a kind of Python whose stacks cannot be read.
type unsupported string

func (u unsupported) Error() string { return string(u) + " is not supported" }

// A refusal is the kernel's answer that this process may not read another.
type refusal struct{ cause error }

func (r refusal) Error() string { return "process_vm_readv: " + r.cause.Error() }

var (
	errReplaced   = errors.New("libpython was replaced after the job had loaded it")
	errOtherUser  = errors.New("the job runs as another user, or has made itself undumpable")
	errNotLinux   = errors.New("reading them takes Linux")
	errUnreadable = errors.New("reading them met a fault in gpuboard")
)

// noteFor returns the cause and the remedy of an error that trying again would not
// cure. It returns "" for any other.
func noteFor(err error) string {
	var (
		kind    unsupported
		refused refusal
		remedy  string
	)
	switch {
	case errors.As(err, &kind):
		remedy = "use a release of CPython 3.10 to 3.15"
	case errors.As(err, &refused):
		scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // absent without Yama
		err, remedy = fmt.Errorf("the kernel refuses (%w)", err), refused.remedy(strings.TrimSpace(string(scope)))
	case errors.Is(err, errReplaced):
		remedy = "start the job again"
	case errors.Is(err, errOtherUser):
		remedy = "run gpuboard as the job's user, or as root"
	case errors.Is(err, errUnreadable):
		remedy = "please report it, with the version of Python"
	case errors.Is(err, errNotLinux):
		remedy = "everything else is recorded"
	default:
		return ""
	}
	return fmt.Sprintf("no Python stacks: %v; %s (--stacks off silences this)", err, remedy)
}

// remedy goes by the value of kernel.yama.ptrace_scope.
func (r refusal) remedy(scope string) string {
	switch {
	case errors.Is(r.cause, syscall.ENOSYS):
		return "this kernel or sandbox lacks the call, so use another"
	case scope == "1":
		return `kernel.yama.ptrace_scope is 1, which admits only a process's ancestors, so start the job, with its launcher, under one "gpuboard run"`
	case scope == "2":
		return "kernel.yama.ptrace_scope is 2, so give gpuboard CAP_SYS_PTRACE, or have the setting lowered to 1"
	case scope == "3":
		return "kernel.yama.ptrace_scope is 3, which admits nobody, so have it set to 1 at the next boot"
	}
	return "allow the call in the seccomp or security profile (for Docker, --cap-add SYS_PTRACE)"
}
