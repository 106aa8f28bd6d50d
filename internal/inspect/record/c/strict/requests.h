/* Follows each request of a message or a collective from its start to its completion. */

/* A transfer is a send, a receive or both, as a call has described them. */
struct transfer {
	int sends, receives;
	int to;                /* the world rank to which the send is announced, or NOBODY */
	struct announced sent;
	struct buffer source;  /* what must not change while it is under way */
	struct receive wanted; /* Its communicator is 0 if its messages are not announced. */
};

static const struct party *party_of(const struct transfer *t)
{
	return t->sends ? &t->sent.block.party : &t->wanted.party;
}

struct open_request {
	struct node node;
	struct party party; /* the call that has made it */
	struct transfer transfer;
	int is_persistent, is_active, is_cancelled, is_users, shares_handle;
	word stored_at;          /* the variable that the program has had its handle put in */
	struct party overwriter; /* the call that has put another there, while this one was active */

	uint64_t checksum;
	struct receive *receive;
	struct agreement *agreement;
};

static struct table open_requests;

/* begin_transfer must come before the library is called, so that announcements keep the order of their messages. It
 * returns the receive, if there is one. It needs the lock. */
static struct receive *begin_transfer(const struct transfer *t)
{
	if (t->sends && t->to != NOBODY)
		announce(t->to, t->sent);
	return t->receives ? post_receive(&t->wanted) : NULL;
}

/* note_overwriting must come before the library fills a variable with a new request. Programs may have copied the old
 * handle, so that is an error only if the old request is never completed. It needs the lock. */
static void note_overwriting(word variable, const struct party *overwriter)
{
	struct open_request *old = variable ? find(&open_requests, handle_at(variable, 0), 0) : NULL;
	if (old && old->is_active && old->stored_at == variable)
		old->overwriter = *overwriter;
}

/* release forgets what an active request was waiting for. It needs the lock. */
static void release(struct open_request *r)
{
	if (r->agreement)
		r->agreement->owner = NULL;
	r->agreement = NULL;
	r->receive = NULL;
	r->is_active = 0;
}

static void forget_request(struct open_request *r)
{
	release(r);
	take_out(&open_requests, &r->node);
	free(r);
}

/* share_handle reports whether other requests have a new one's handle. Libraries have one handle for all requests that
 * are complete from the start. It cannot be told which of those a wait is for, so their buffers are not checked, and
 * only the latest are followed. It needs the lock. */
static int share_handle(word handle)
{
	enum { MAX_SHARERS = 32 };
	int sharers = 0;
	for (struct node *n = *bucket_of(&open_requests, handle), *next; n; n = next) {
		struct open_request *r = (struct open_request *)n;
		next = n->next;
		if (n->key != handle)
			continue;
		r->checksum = NOT_CHECKED;
		if (++sharers >= MAX_SHARERS && !r->receive)
			forget_request(r);
	}
	return sharers > 0;
}

/* follow_request needs the lock. Bindings have the handle put in a variable of their own, which says nothing. */
static struct open_request *follow_request(const struct invocation *in, word variable, const struct party *party)
{
	struct open_request *r = allocate(sizeof *r);
	r->party = *party;
	r->stored_at = party->place == in->caller ? variable : 0;
	r->shares_handle = share_handle(handle_at(variable, 0));
	insert(&open_requests, &r->node, handle_at(variable, 0));
	return r;
}

/* activate notes that a request has been started. It needs the lock. */
static void activate(struct open_request *r)
{
	r->is_active = 1;
	r->is_cancelled = 0;
	r->checksum = r->shares_handle ? NOT_CHECKED : checksum_of(&r->transfer.source);
}

/* complete takes the status of a request that has succeeded, or NULL for one that has failed. It needs the lock. */
static void complete(struct open_request *r, const void *status)
{
	int was_cancelled = 0;
	if (r->is_active && has_changed(&r->transfer.source, r->checksum))
		report(BUFFER_CHANGED, &r->party, NULL);
	if (r->receive && status && r->is_cancelled)
		mpi.Test_cancelled(status, &was_cancelled);
	if (r->receive && !status)
		abandon_receive(r->receive);
	else if (was_cancelled)
		discard(&mail.receives, &r->receive->link);
	else if (r->receive) /* MPICH gives no status for MPI_Isendrecv. */
		finish_receive(r->receive, r->transfer.sends ? NULL : status);
	if (r->is_persistent)
		release(r);
	else
		forget_request(r);
}

/* A subject is one of the requests of a call, as it was before the library has changed its handle. */
struct subject {
	word handle;
	uint64_t serial; /* 0 if the request is not followed */
};

static struct open_request *request_of(struct subject s)
{
	return s.serial ? find(&open_requests, s.handle, s.serial) : NULL;
}

/* subject_at needs the lock. Of requests that share a handle, it prefers the one that was stored in this variable, and
 * otherwise takes the newest. */
static struct subject subject_at(word handle, word variable)
{
	struct subject s = {handle, 0};
	for (struct node *n = *bucket_of(&open_requests, handle); n; n = n->next)
		if (n->key == handle && ((struct open_request *)n)->stored_at == variable)
			return (struct subject){handle, n->serial};
		else if (n->key == handle && !s.serial)
			s.serial = n->serial;
	return s;
}

/* finish_subject completes one request of a call, and takes another with its handle if that one is gone already. */
static void finish_subject(struct subject s, const void *status)
{
	struct open_request *r = request_of(s);
	if (!r && s.serial)
		r = find(&open_requests, s.handle, 0);
	if (r)
		complete(r, status);
}

/* finish_subjects follows a wait or a test that has returned. It needs the lock. */
static void finish_subjects(const struct invocation *in, const struct subject *subjects, int count, int error)
{
	const char *statuses = (const char *)ARG(status);
	if (error) {
		for (int i = 0; i < count; i++) {
			const struct open_request *r = request_of(subjects[i]);
			if (r && (r->is_persistent || handle_at(ARG(requests), i) == mpi.request_null))
				finish_subject(subjects[i], NULL);
		}
	} else if (HAS(outcount)) {
		for (int i = 0; i < *OUT(outcount); i++)
			finish_subject(subjects[OUT(indices)[i]], statuses + i * mpi.status_size);
	} else if (HAS(flag) && !*OUT(flag)) {
		return;
	} else if (HAS(index)) {
		if (*OUT(index) >= 0 && *OUT(index) < count)
			finish_subject(subjects[*OUT(index)], statuses);
	} else {
		for (int i = 0; i < count; i++)
			finish_subject(subjects[i], statuses + i * mpi.status_size);
	}
	pair_receives();
	test_agreements();
}

/* let_library_progress gives it the turns that it needs to notice that a synchronous send has been received.
 * A rank that has received its own message expects the send to be complete at the next test. It needs the lock. */
static void let_library_progress(void)
{
	enum { TURNS = 4, UNUSED_TAG = 1 };
	int has_come;
	for (int i = 0; i < TURNS; i++)
		lib.Iprobe(mpi.any_source, UNUSED_TAG, strict.side, &has_come, mpi.status_ignore);
}

/* check_completion serves the waits and the tests. A wait for all its requests also waits for their agreements, and so
 * does MPI_Test. It is called with the lock, and gives that up while the library works. */
static int check_completion(const struct invocation *program_call, const struct subject *subjects, int count)
{
	struct invocation changed = *program_call, *in = &changed;
	for (int i = 0; i < count; i++) {
		struct open_request *r = request_of(subjects[i]);
		if (r && r->is_active && r->transfer.sends && r->transfer.to == strict.rank)
			let_library_progress();
		if (r && in->signature->role == ROLE_WAIT_ALL)
			await_agreement(&r->agreement);
		else if (r && r->agreement && in->signature->op == OP_Test && ARG(flag) && !test_agreement(r->agreement))
			return *OUT(flag) = 0;
	}
	struct status one, *own = NULL;
	if (ARG(status) == mpi.status_ignore) {
		own = count > 1 && !HAS(index) ? allocate(count * sizeof *own) : NULL;
		ARG(status) = (word)(own ? own : &one);
	}
	leave();
	int error = call_library(in);
	enter();
	finish_subjects(in, subjects, count, error);
	free(own);
	return error;
}

/* change_request serves a call that starts, cancels or frees a request, before the library does. It needs the lock. */
static void change_request(const struct invocation *in, struct open_request *r)
{
	switch (in->signature->role) {
	case ROLE_START:
		if (r->is_persistent && !r->is_active) {
			r->receive = begin_transfer(&r->transfer);
			activate(r);
		}
		break;
	case ROLE_CANCEL:
		r->is_cancelled = 1;
		r->checksum = NOT_CHECKED;
		if (r->transfer.sends && r->transfer.to != NOBODY)
			take_back(r->transfer.to);
		break;
	default:
		if (r->receive && r->is_cancelled)
			abandon_receive(r->receive);
		else if (r->receive)
			finish_receive(r->receive, NULL);
		forget_request(r);
	}
}

/* give_back_buffer stops checking the buffer of a request that the program may know to be complete. It needs the lock. */
static void give_back_buffer(word handle)
{
	struct open_request *r = find(&open_requests, handle, 0);
	if (r)
		r->checksum = NOT_CHECKED;
	if (r && r->receive)
		r->receive->buffer = (struct buffer){0};
}

/* check_peek serves MPI_Request_get_status and its forms for arrays, which test requests but leave them active. */
static int check_peek(const struct invocation *in)
{
	int error = call_library(in);
	if (error)
		return error;
	enter();
	if (HAS(request_value) && *OUT(flag))
		give_back_buffer(handle(ARG(request_value)));
	for (int i = 0; i < (int)GIVEN(peeked_count); i++)
		give_back_buffer(handle_at(GIVEN(peeked_requests), i));
	leave();
	return 0;
}

static int check_requests(const struct invocation *in)
{
	enum { FEW = 16 };
	enum role role = in->signature->role;
	int count = HAS(request_count) ? INT(request_count) : 1, error = 0;
	if (count <= 0 || !ARG(requests))
		return call_library(in);
	struct subject few[FEW], *subjects = count <= FEW ? few : allocate(count * sizeof *subjects);
	int is_change = role == ROLE_START || role == ROLE_CANCEL || role == ROLE_FREE_REQUEST;
	enter();
	for (int i = 0; i < count; i++) {
		subjects[i] = subject_at(handle_at(ARG(requests), i), ARG(requests) + i * handle_size());
		if (is_change && subjects[i].serial)
			change_request(in, request_of(subjects[i]));
	}
	if (!is_change)
		error = check_completion(in, subjects, count);
	leave();
	if (subjects != few)
		free(subjects);
	return is_change ? call_library(in) : error;
}

static void report_open_requests(void)
{
	enter();
	FOR_EACH_IN_TABLE(struct open_request, r, open_requests)
		if (r->is_active && r->overwriter.call[0])
			report(OVERWRITTEN, &r->party, &r->overwriter);
		else if (r->is_active)
			report(NEVER_COMPLETED, &r->party, NULL);
		else if (r->is_users)
			report(NEVER_FREED, &r->party, NULL);
	leave();
}
