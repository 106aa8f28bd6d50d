/*
 * Makes every reference to the C library weak, so that the loader may leave it unbound.
 *
 * Some programs are loaded without the C library, such as a Go program that was built position-independent, and musl
 * lacks some of glibc's functions. In a process without the library only the constructor runs, and it returns at once
 * if dl_iterate_phdr is missing.
 */
#pragma weak dl_iterate_phdr
#pragma weak on_exit
__asm__(".weak __errno_location, calloc, close, closedir, free, ftruncate, getenv, getpagesize, getpid\n"
	".weak getrlimit, malloc\n"
	".weak memcpy, memset, mmap, mprotect, munmap, opendir, readdir, sched_yield, sendmsg, setsockopt, socket\n"
	".weak stpcpy, strcat, strcmp, strcpy, strcspn, strlen, strncmp, syscall");

/* glibc's pthread_atfork is in no shared library, so the recorder prefers __register_atfork, which that one calls. */
int pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void)) __attribute__((weak));
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *object)
	__attribute__((weak));

/* By default, gcc's atomics on AArch64 add a constructor that calls the C library. */
#if defined __aarch64__ && !defined __clang__ && __GNUC__ >= 10
#pragma GCC target("no-outline-atomics")
#endif
