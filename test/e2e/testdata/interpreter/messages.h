/* Point-to-point steps. What a message holds follows from its sender and tag, so the receiver can check it. */
#pragma once
#include "requests.h"

/* With count=long, a message takes a little longer than a long pause to cross a link of 40 Mbit/s. */
static int count_of(const Step &s) { return s.is("count", "long") ? 1500 * long_pause : s.number("count"); }

static int element(int sender, int tag, int index) { return 1000003 * sender + 1009 * tag + index; }

static int *new_message(const Step &s)
{
	int count = count_of(s), sender = rank_in(s.comm()), tag = s.number("tag"), *data = integers(count);
	for (int i = 0; i < count; i++)
		data[i] = element(sender, tag, i);
	return data;
}

static int source_of(const Step &s)
{
	return s.is("any", "source") || s.is("any", "both") ? MPI_ANY_SOURCE : s.number("from");
}

static int tag_of(const Step &s) { return s.is("any", "tag") || s.is("any", "both") ? MPI_ANY_TAG : s.number("tag"); }

static void verify_message(const Operation &receive, const MPI_Status &status)
{
	const Step &s = *receive.step;
	int count;
	MPI_Get_count(&status, MPI_INT, &count);
	s.check(s.is("from", "unknown") || status.MPI_SOURCE == s.number("from"), "the sender differs");
	s.check(status.MPI_TAG == s.number("tag"), "the tag differs");
	s.check(count == count_of(s), "the count differs");
	for (int i = 0; i < count; i++) {
		s.check(receive.in[i] == element(status.MPI_SOURCE, status.MPI_TAG, i), "the data differ");
		receive.in[i] = -1; /* A persistent request must fill it anew. */
	}
}

static Operation new_receive(const Step &s)
{
	return {&s, nullptr, integers(count_of(s)), MPI_REQUEST_NULL, verify_message};
}

#define BY_MODE(s, standard, synchronous, buffered) \
	((s).is("mode", "standard") ? standard : (s).is("mode", "synchronous") ? synchronous : buffered)

static void send_step(const Step &s)
{
	auto send = BY_MODE(s, CALL(s, MPI_Send), CALL(s, MPI_Ssend), CALL(s, MPI_Bsend));
	send(new_message(s), count_of(s), MPI_INT, s.number("to"), s.number("tag"), s.comm());
}

static void post_send(const Step &s)
{
	auto post = s.named("isend") ? BY_MODE(s, MPI_Isend, MPI_Issend, MPI_Ibsend)
	                             : BY_MODE(s, MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init);
	post(new_message(s), count_of(s), MPI_INT, s.number("to"), s.number("tag"), s.comm(), &operation_of(s).request);
}

static void recv_step(const Step &s)
{
	Operation receive = new_receive(s);
	MPI_Status status;
	CALL(s, MPI_Recv)(receive.in, count_of(s), MPI_INT, source_of(s), tag_of(s), s.comm(), &status);
	verify_message(receive, status);
}

static void post_recv(const Step &s)
{
	Operation &receive = operation_of(s) = new_receive(s);
	auto post = s.named("irecv") ? MPI_Irecv : MPI_Recv_init;
	post(receive.in, count_of(s), MPI_INT, source_of(s), tag_of(s), s.comm(), &receive.request);
}

static void sendrecv(const Step &s)
{
	Operation receive = new_receive(s);
	MPI_Status status;
	MPI_Sendrecv(new_message(s), count_of(s), MPI_INT, s.number("to"), s.number("tag"),
	             receive.in, count_of(s), MPI_INT, source_of(s), tag_of(s), s.comm(), &status);
	verify_message(receive, status);
}

/* Probes for a message, and then receives it. */
static void probe(const Step &s)
{
	Operation receive = new_receive(s);
	MPI_Status status;
	if (s.is("how", "matched")) {
		MPI_Message message;
		MPI_Mprobe(source_of(s), tag_of(s), s.comm(), &message, &status);
		MPI_Mrecv(receive.in, count_of(s), MPI_INT, &message, &status);
	} else {
		if (s.is("how", "blocking"))
			MPI_Probe(source_of(s), tag_of(s), s.comm(), &status);
		else
			for (int found = 0; !found;)
				MPI_Iprobe(source_of(s), tag_of(s), s.comm(), &found, &status);
		MPI_Recv(receive.in, count_of(s), MPI_INT, status.MPI_SOURCE, status.MPI_TAG, s.comm(), &status);
	}
	verify_message(receive, status);
}
