//go:build linux && cgo

package supervisor

// The GNU C library reserves 64 MiB of address space for each thread that calls
// malloc, as every thread of Go's does once, and as much as "ulimit -s" says for its
// stack. Under "ulimit -v" that can leave Go's runtime too little. So from before it
// starts, all threads share one arena, and their stacks have the usual size.

/*
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>

// Releases are linked against glibc 2.17, which lacks it.
extern int pthread_setattr_default_np(const pthread_attr_t *) __attribute__((weak));

__attribute__((constructor)) static void save_address_space(void) {
#ifdef __GLIBC__
	mallopt(M_ARENA_MAX, 1);
	pthread_attr_t usual;
	pthread_attr_init(&usual);
	pthread_attr_setstacksize(&usual, 8 << 20);
	if (pthread_setattr_default_np) pthread_setattr_default_np(&usual);
#endif
}
*/
import "C"
