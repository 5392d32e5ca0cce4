//go:build cgo

// What a process inherits is meant for the command. Go's runtime changes some of it
// and acts on the rest, before any Go code runs. So a constructor notes it, keeps it
// from the runtime, and start_command puts it back.

#define _GNU_SOURCE
#include "inherit_linux.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

// The address space that the supervisor needs, nearly all of it reserved by Go's runtime.
static const rlim_t needed_space = (rlim_t)1400 << 20;

// The runtime does not start if GOMEMLIMIT is misspelt, and GODEBUG can make it print.
static const char *const runtime_variables[] = {"GOMEMLIMIT=", "GOGC=", "GOMAXPROCS=", "GODEBUG=", "GOTRACEBACK="};

// Go raises the first of these by itself.
static struct {
	int resource;
	struct rlimit limit;
} limits[] = {{RLIMIT_NOFILE}, {RLIMIT_AS}, {RLIMIT_DATA}};

static sigset_t blocked, ignored;
static char closed[3]; // Go opens /dev/null in their place
char **inherited_environment;

static int has_prefix(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

static void hide_runtime_variables(void) {
	size_t n = 0;
	while (environ[n])
		n++;
	if (!(inherited_environment = calloc(n + 1, sizeof *environ)))
		abort();
	memcpy(inherited_environment, environ, n * sizeof *environ);
	for (size_t i = 0; i < n; i++)
		for (size_t v = 0; v < COUNT(runtime_variables); v++)
			if (has_prefix(environ[i], runtime_variables[v]))
				environ[i] = ""; // the list must keep its length, since Go finds other things behind it
}

// give_way becomes the command of "gpuboard run ... -- COMMAND" where Go's runtime
// could not start. It returns for any other command line.
static void give_way(int argc, char **argv) {
	struct rlimit space;
	if (argc < 2 || strcmp(argv[1], "run") != 0 || getrlimit(RLIMIT_AS, &space) != 0 || space.rlim_max >= needed_space)
		return;
	int dashes = 2, is_gated = getenv("GPUBOARD_STRICT") != 0;
	for (; dashes < argc && strcmp(argv[dashes], "--") != 0; dashes++)
		is_gated |= has_prefix(argv[dashes], "--strict") || has_prefix(argv[dashes], "--wait-free");
	const char *cause = "\"ulimit -v\" allows less than the 1.4 GiB that gpuboard needs";
	if (is_gated || dashes + 1 >= argc) {
		dprintf(2, "gpuboard: %s, so the command was not started; \"gpuboard run -- COMMAND\" would run it unrecorded\n", cause);
		_exit(125);
	}
	sigset_t ttou, before;
	sigemptyset(&ttou);
	sigaddset(&ttou, SIGTTOU); // or "stty tostop" would stop the job for this warning
	sigprocmask(SIG_BLOCK, &ttou, &before);
	dprintf(2, "gpuboard: warning: %s, so the command runs unrecorded\n", cause);
	sigprocmask(SIG_SETMASK, &before, 0);
	execvp(argv[dashes + 1], argv + dashes + 1);
	int status = errno == ENOENT ? 127 : 126;
	dprintf(2, "gpuboard: cannot run the command: %m\n");
	_exit(status);
}

__attribute__((constructor)) static void note_inheritance(int argc, char **argv) {
#ifdef __GLIBC__ // other C libraries give a constructor no arguments
	give_way(argc, argv);
#endif
	sigprocmask(SIG_BLOCK, 0, &blocked);
	for (int sig = 1; sig < NSIG; sig++) {
		struct sigaction action;
		if (sigaction(sig, 0, &action) == 0 && action.sa_handler == SIG_IGN)
			sigaddset(&ignored, sig);
	}
	for (int fd = 0; fd < 3; fd++)
		closed[fd] = fcntl(fd, F_GETFD) < 0;
	for (size_t i = 0; i < COUNT(limits); i++) {
		getrlimit(limits[i].resource, &limits[i].limit);
		if (limits[i].resource != RLIMIT_NOFILE)
			setrlimit(limits[i].resource, &(struct rlimit){limits[i].limit.rlim_max, limits[i].limit.rlim_max});
	}
	hide_runtime_variables();
}

int was_ignored(int sig) { return sigismember(&ignored, sig) == 1; }

// restore_inheritance runs between vfork and exec, so it changes no memory.
static void restore_inheritance(void) {
	for (int sig = 1; sig < NSIG; sig++)
		sigaction(sig, &(struct sigaction){.sa_handler = was_ignored(sig) ? SIG_IGN : SIG_DFL}, 0);
	for (int fd = 0; fd < 3; fd++)
		if (closed[fd])
			close(fd);
	for (size_t i = 0; i < COUNT(limits); i++)
		setrlimit(limits[i].resource, &limits[i].limit);
	sigprocmask(SIG_SETMASK, &blocked, 0);
}

int start_command(const char *path, char **argv, char **env) {
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before); // no handler of Go's may run in the child
	volatile int failure = 0;
	pid_t pid = vfork();
	if (pid == 0) {
		restore_inheritance();
		execve(path, argv, env);
		failure = errno;
		_exit(127);
	}
	if (pid < 0)
		failure = errno;
	pthread_sigmask(SIG_SETMASK, &before, 0);
	return failure ? -failure : pid;
}
