/*
 * Some programs are loaded without the C library, such as a Go program that was
 * built position-independent, and musl lacks some of glibc's functions. So every
 * reference to it is weak, and can be left unbound. Only the constructor runs in
 * a process without it, and that checks for dl_iterate_phdr.
 */
#pragma weak dl_iterate_phdr
__asm__(".weak __errno_location, calloc, close, closedir, free, ftruncate, getenv, getpagesize, getpid, getrlimit, malloc\n"
	".weak memcpy, memset, mmap, mprotect, munmap, opendir, readdir, sched_yield, sendmsg, setsockopt, socket\n"
	".weak stpcpy, strcat, strcmp, strcpy, strcspn, strlen, strncmp, syscall");

/* glibc's pthread_atfork is in no shared library. It calls the second of these. */
int pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void)) __attribute__((weak));
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *object) __attribute__((weak));

/* gcc's default would add a constructor that calls the C library. */
#if defined __aarch64__ && !defined __clang__ && __GNUC__ >= 10
#pragma GCC target("no-outline-atomics")
#endif
