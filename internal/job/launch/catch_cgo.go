//go:build linux && cgo

package launch

// Package os/signal does not tell who sent a signal, and it cannot catch SIGRTMIN or
// SIGPROF. So the handler is written in C, and hands each signal to Go through a pipe.

/*
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>
#include "inherit_linux.h"

typedef struct { int number, from_kernel; } arrival;

static int queue[2] = {-1, -1};
static pid_t self;
static struct sigaction go_preempt;
static atomic_int continued; // since the last SIGTSTP

static int was_continued(void) { return continued; }

static void handle(int sig, siginfo_t *info, void *context) {
	int saved = errno;
	arrival a = {sig, info->si_code > 0};
	if (sig == SIGTSTP || sig == SIGCONT)
		continued = sig == SIGCONT;
	// A SIGPIPE for a write of our own, and Go's SIGURG, name this process as the sender.
	if (a.from_kernel || info->si_pid != self)
		(void)!write(queue[1], &a, sizeof a);
	errno = saved;
	if (sig == SIGURG)
		go_preempt.sa_sigaction(sig, info, context);
}

static void open_queue(void) {
	self = getpid();
	sigaction(SIGURG, 0, &go_preempt);
	if (pipe2(queue, O_CLOEXEC) == 0)
		fcntl(queue[1], F_SETFL, O_NONBLOCK); // a handler must never wait
}

static void catch_signal(int sig) {
	struct sigaction action = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
	sigfillset(&action.sa_mask);
	sigaction(sig, &action, 0);
}

// next_signal also takes those that this process inherited as blocked. It gives
// the number 0 if there is no queue.
static arrival next_signal(void) {
	arrival a = {0};
	sigset_t none, before;
	sigemptyset(&none);
	pthread_sigmask(SIG_SETMASK, &none, &before);
	while (read(queue[0], &a, sizeof a) < 0 && errno == EINTR) {}
	pthread_sigmask(SIG_SETMASK, &before, 0);
	return a;
}

static void take_default_action(int sig) {
	struct sigaction standard = {.sa_handler = SIG_DFL}, before;
	if (was_ignored(sig) || (sig == SIGTSTP && continued))
		return;
	sigaction(sig, &standard, &before);
	raise(sig);
	sigaction(sig, &before, 0);
}
*/
import "C"

import (
	"os/signal"
	"sync"
	"syscall"
)

var openQueue = sync.OnceFunc(func() { C.open_queue() })

// wasContinued reports whether SIGCONT has come since the last SIGTSTP.
func wasContinued() bool { return C.was_continued() != 0 }

func catch(sig syscall.Signal) {
	openQueue()
	if sig == syscall.SIGPIPE { // or Go would end the process when a write to stderr fails, whatever the handler
		signal.Ignore(sig)
	}
	C.catch_signal(C.int(sig))
}

// nextSignal waits for a signal that was caught.
func nextSignal() (sig syscall.Signal, fromKernel bool) {
	a := C.next_signal()
	return syscall.Signal(a.number), a.from_kernel != 0
}

// takeDefaultAction lets a signal do to this process what it would have done uncaught.
func takeDefaultAction(sig syscall.Signal) { C.take_default_action(C.int(sig)) }
