/*
 * Each message is announced to its receiver, which pairs the announcements with its receives. These functions need the
 * lock.
 *
 * Messages with one communicator, sender and tag arrive in order, and go to the receives in the order in which those
 * were posted. A receive is therefore paired once it is complete and no earlier one can still take such a message. No
 * rank ever waits for an announcement before MPI_Finalize.
 */

/* An address is what a message is matched by. A receive's may have wildcards. */
struct address {
	uint64_t comm;
	int source, tag; /* source is a comm rank */
};

struct announcement {
	struct link link;
	word request; /* of its own sending */
	struct announced {
		struct address address;
		struct block block; /* It has no call if the sender takes back an earlier announcement. */
	} sent;
};

struct receive {
	struct link link;
	struct address address;
	struct party party;
	struct type_signature signature; /* of one element */
	struct buffer buffer;
	int is_done;
	int64_t bytes; /* that have come, or -1 if that is not known */
};

enum { INBOXES = 1024 };

static struct {
	struct list outbox, inboxes[INBOXES];
	struct list receives; /* in the order of their posting */
	size_t done;          /* of those, the number that only wait to be paired */
	int64_t *sent_to;     /* by world rank: the number of announcements */
	int64_t taken;
	int has_lost_track; /* It is not known which messages have been received, so none is judged any more. */
} mail;

static void start_announcements(void) { mail.sent_to = allocate(strict.size * sizeof *mail.sent_to); }

static struct list *inbox_of(struct address a) { return &mail.inboxes[mix(a.comm, a.source) % INBOXES]; }

static int may_take(struct address receive, struct address message)
{
	return receive.comm == message.comm && (receive.source == message.source || receive.source == WILDCARD) &&
	       (receive.tag == message.tag || receive.tag == WILDCARD);
}

static void announce(int world_rank, struct announced sent)
{
	while (mail.outbox.first && is_complete(&((struct announcement *)mail.outbox.first)->request))
		discard(&mail.outbox, mail.outbox.first);
	struct announcement *a = allocate(sizeof *a);
	a->sent = sent;
	append(&mail.outbox, &a->link);
	mail.sent_to[world_rank]++;
	lib.Isend(&a->sent, (int)sizeof a->sent, lib.byte, world_rank, 0, strict.side, &a->request);
}

/* take_back is for a message that was announced, and may not have been sent. */
static void take_back(int world_rank) { announce(world_rank, (struct announced){0}); }

static void take_announcement(void)
{
	struct announcement *a = allocate(sizeof *a);
	lib.Recv(&a->sent, (int)sizeof a->sent, lib.byte, mpi.any_source, 0, strict.side, mpi.status_ignore);
	mail.taken++;
	mail.has_lost_track |= !a->sent.block.party.call[0];
	if (mail.has_lost_track)
		free(a);
	else
		append(inbox_of(a->sent.address), &a->link);
}

/* post_receive lists a receive, and checks it against the latest of those that are still pending. */
static struct receive *post_receive(const struct receive *model)
{
	enum { MAX_COMPARED = 256 };
	struct receive *r = allocate(sizeof *r), *other = (struct receive *)mail.receives.last;
	*r = *model;
	for (int i = 0; other && i < MAX_COMPARED; i++, other = (struct receive *)other->link.previous)
		if (!other->is_done && do_overlap(&other->buffer, &r->buffer)) {
			report(RECEIVES_OVERLAP, &r->party, &other->party);
			break;
		}
	append(&mail.receives, &r->link);
	return r;
}

static int is_behind_another(const struct receive *r)
{
	for (const struct link *l = r->link.previous; l; l = l->previous)
		if (may_take(((const struct receive *)l)->address, r->address))
			return 1;
	return 0;
}

/* pair compares a receive that is done with its announcement, and reports whether that has come. */
static int pair(struct receive *r)
{
	FOR_EACH_IN_LIST(struct announcement, a, *inbox_of(r->address)) {
		const struct block *sent = &a->sent.block;
		if (!may_take(r->address, a->sent.address))
			continue;
		/* Threads that send at once may have announced their messages in another order. */
		mail.has_lost_track |= r->bytes >= 0 && r->bytes != sent->party.bytes;
		r->party.peer = sent->party.rank;
		r->party.tag = sent->party.tag;
		if (!mail.has_lost_track && types_differ(sent->hash, hash_of_start(&r->signature, sent->party.bytes)))
			report(MESSAGE_TYPE, &sent->party, &r->party);
		discard(inbox_of(r->address), &a->link);
		return 1;
	}
	return 0;
}

/* pair_receives takes the announcements that have come, and is done with all receives that can be paired. */
static void pair_receives(void)
{
	enum { MAX_UNPAIRED = 4096 };
	int has_come = 0;
	size_t unpaired = 0;
	while (!lib.Iprobe(mpi.any_source, 0, strict.side, &has_come, mpi.status_ignore) && has_come)
		take_announcement();
	FOR_EACH_IN_LIST(struct receive, r, mail.receives) {
		if (unpaired == mail.done)
			break;
		if (r->is_done && (mail.has_lost_track || !r->address.comm || (!is_behind_another(r) && pair(r)))) {
			discard(&mail.receives, &r->link);
			mail.done--;
		} else if (r->is_done && ++unpaired > MAX_UNPAIRED) {
			mail.has_lost_track = 1;
		}
	}
}

/* finish_receive takes the status of a receive that has succeeded, or NULL if it will not be known. */
static void finish_receive(struct receive *r, const void *status)
{
	r->is_done = 1;
	mail.done++;
	r->bytes = -1;
	if (status) {
		r->address.source = source_in(status);
		r->address.tag = tag_in(status);
		lib.Get_elements_x(status, lib.byte, &r->bytes);
	}
	mail.has_lost_track |= r->address.comm && (r->address.source == WILDCARD || r->address.tag == WILDCARD);
}

/* abandon_receive is for one that may or may not have taken a message. */
static void abandon_receive(struct receive *r)
{
	mail.has_lost_track |= r->address.comm != 0;
	discard(&mail.receives, &r->link);
}

/* is_awaited lets a receive that was never completed take a message, since that is an error of its own. */
static int is_awaited(struct address message)
{
	FOR_EACH_IN_LIST(struct receive, r, mail.receives)
		if (may_take(r->address, message)) {
			discard(&mail.receives, &r->link);
			return 1;
		}
	return 0;
}

/* discard_message receives one that the program has not, since some libraries abort over that in MPI_Finalize. */
static void discard_message(const struct announced *sent)
{
	int64_t bytes = sent->block.party.bytes;
	int has_come = 0;
	word comm = comm_with_id(sent->address.comm);
	for (int tries = 0; comm && bytes <= INT32_MAX && !has_come && tries < 1000; tries++)
		lib.Iprobe(sent->address.source, sent->address.tag, comm, &has_come, mpi.status_ignore);
	if (!has_come)
		return;
	void *room = allocate(bytes);
	lib.Recv(room, (int)bytes, lib.byte, sent->address.source, sent->address.tag, comm, mpi.status_ignore);
	free(room);
}

/* report_unreceived waits for all ranks, and then for all their announcements. It takes the lock itself. */
static void report_unreceived(void)
{
	int64_t *sent_by = allocate(strict.size * sizeof *sent_by), all = 0;
	enter();
	lib.Alltoall(mail.sent_to, (int)sizeof all, lib.byte, sent_by, (int)sizeof all, lib.byte, strict.side);
	for (int rank = 0; rank < strict.size; rank++)
		all += sent_by[rank];
	while (mail.taken < all)
		take_announcement();
	FOR_EACH_IN_LIST(struct announcement, a, mail.outbox)
		lib.Wait(&a->request, mpi.status_ignore);
	pair_receives();
	for (int i = 0; i < INBOXES && !mail.has_lost_track; i++)
		FOR_EACH_IN_LIST(struct announcement, a, mail.inboxes[i])
			if (!is_awaited(a->sent.address)) {
				report(NEVER_RECEIVED, &a->sent.block.party, NULL);
				discard_message(&a->sent);
			}
	leave();
	free(sent_by);
}
