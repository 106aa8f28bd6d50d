/* Moves a large buffer again and again, with the system call that its argument names, until its stdin ends. A child
 * is at the other end. Then it prints how many calls were short or failed, or moved the wrong bytes. */
#define _GNU_SOURCE
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 4 << 20, DATAGRAM = 1000 };
static char pattern[SIZE], got[SIZE];
static const char *way;

static int is(const char *name) { return !strcmp(way, name); }

static void connect_tcp(int ends[2])
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	socklen_t size = sizeof address;
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	ends[0] = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
	    getsockname(listener, (void *)&address, &size) || connect(ends[0], (void *)&address, size))
		abort();
	ends[1] = accept(listener, 0, 0);
}

/* Returns whether all that arrives is the pattern, over and over. */
static int drain(int fd)
{
	for (long at = 0, n; (n = read(fd, got, SIZE - at)) > 0; at = (at + n) % SIZE)
		if (memcmp(got, pattern + at, n))
			return 0;
	return 1;
}

/* Returns whether one call did all that it should. */
static int move(int fd, int file, int poller)
{
	char *data = *way == 'r' ? got : pattern;
	struct iovec parts[] = {{data, 100}, {data, 0}, {data + 100, SIZE / 2 - 100}, {data + SIZE / 2, SIZE / 2}};
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = 4};
	struct epoll_event event;
	off_t offset = 0;
	if (is("write")) return write(fd, data, SIZE) == SIZE;
	if (is("writev")) return writev(fd, parts, 4) == SIZE;
	if (is("send")) return send(fd, data, SIZE, 0) == SIZE;
	if (is("sendmsg")) return sendmsg(fd, &message, 0) == SIZE;
	if (is("sendfile")) return sendfile(fd, file, &offset, SIZE) == SIZE && offset == SIZE;
	if (is("recv")) return recv(fd, data, SIZE, MSG_WAITALL) == SIZE && !memcmp(got, pattern, SIZE);
	if (is("recvmsg")) return recvmsg(fd, &message, MSG_WAITALL) == SIZE && !memcmp(got, pattern, SIZE);
	if (is("recv-datagram")) return recv(fd, data, SIZE, MSG_WAITALL) == DATAGRAM;
	if (is("getrandom")) return getrandom(got, SIZE, 0) == SIZE;
	for (volatile int spin = 0; spin < 200000; spin++) {} /* so that it is often seen to run just before the call */
	return epoll_wait(poller, &event, 1, 1) == 0;
}

int main(int argc, char **argv)
{
	int ends[2], faults = 0, status, file = memfd_create("pattern", 0), poller = epoll_create1(0);
	way = argv[1];
	for (int i = 0; i < SIZE; i++)
		pattern[i] = i % 251;
	if (write(file, pattern, SIZE) != SIZE)
		abort();
	if (*way == 'w' && pipe(ends))
		abort();
	else if (is("send") || is("recv"))
		connect_tcp(ends);
	else if (*way != 'w')
		socketpair(AF_UNIX, is("recv-datagram") ? SOCK_SEQPACKET : SOCK_STREAM, 0, ends);
	pid_t child = fork();
	if (!child) {
		close(ends[1]);
		while (*way == 'r' && send(ends[0], pattern, is("recv-datagram") ? DATAGRAM : SIZE, MSG_NOSIGNAL) > 0) {}
		return *way != 'r' && !drain(ends[0]);
	}
	close(ends[0]);
	puts("ready"), fflush(stdout);
	for (struct pollfd input = {0, POLLIN}; !poll(&input, 1, 0);)
		faults += !move(ends[1], file, poller);
	close(ends[1]);
	waitpid(child, &status, 0);
	printf("%d faults\n", faults + (status != 0));
}
