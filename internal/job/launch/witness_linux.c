//go:build cgo

// gpuboard's binary can be a witness, as witness_unix.go describes, in an image that has
// no shell. Go's runtime never starts in it, so it takes one thread and little memory.

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

// Its priority puts it before the other constructor.
__attribute__((constructor(101))) static void be_a_witness(void) {
	if (!getenv("GPUBOARD_SIGNAL_WITNESS"))
		return;
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, 0);
	// poll looks in this order, so with a question it finds every signal that came before.
	enum { questions, signals };
	struct pollfd inputs[] = {[questions] = {0, POLLIN}, [signals] = {signalfd(-1, &all, 0), POLLIN}};
	while (inputs[signals].fd >= 0 && poll(inputs, 2, -1) > 0) {
		struct signalfd_siginfo seen = {0}; // the number 0 answers a question
		char question;
		ssize_t got = inputs[signals].revents ? read(inputs[signals].fd, &seen, sizeof seen) : read(0, &question, 1);
		if (got <= 0 || dprintf(1, "%u\n", seen.ssi_signo) < 0)
			break;
	}
	_exit(0);
}
