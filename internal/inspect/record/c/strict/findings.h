/* Notes errors in the page, tells the agent of them, and asks it about suppressions. */

static struct party party_at(word place, int op)
{
	struct party party = {.place = place, .bytes = -1, .rank = strict.rank, .peer = NOBODY};
	memcpy(party.call, signatures[op].name, sizeof party.call);
	return party;
}

/* ask_agent returns when the agent has dealt with a notice, and reports whether it has answered yes. */
static int ask_agent(enum notice_kind kind, word place)
{
	struct notice notice = {.format = PAGE_FORMAT, .kind = kind, .address = place};
	int saved = errno, answer = await_agent(&notice);
	errno = saved;
	return answer;
}

static int is_same_call(const struct party *a, const struct party *b)
{
	return a->place == b->place && !strcmp(a->call, b->call);
}

/* note_finding counts a finding with any like one, and reports whether it is new. It needs the lock. */
static int note_finding(const struct finding *finding)
{
	uint32_t count = page->head.finding_count;
	for (uint32_t i = 0; i < count && i < MAX_FINDINGS; i++) {
		struct finding *known = &page->findings[i];
		if (known->reason == finding->reason && is_same_call(&known->first, &finding->first) &&
		    is_same_call(&known->second, &finding->second)) {
			known->count += finding->count;
			return 0;
		}
	}
	if (count < MAX_FINDINGS)
		page->findings[count] = *finding;
	publish();
	page->head.finding_count = count < MAX_FINDINGS ? count + 1 : MAX_FINDINGS + 1;
	if (count < MAX_FINDINGS)
		ask_agent(NOTICE_FINDING, 0);
	return count < MAX_FINDINGS;
}

/* report notes an error after which the program can go on. second may be NULL. It needs the lock. */
static void report(enum reason reason, const struct party *first, const struct party *second)
{
	struct finding finding = {.reason = reason, .count = 1, .first = *first};
	if (second)
		finding.second = *second;
	note_finding(&finding);
}

/* await_end gives the launcher time to end the job. If the finding is suppressed, the rank then goes on. */
static void await_end(void) { sleep_for((struct timespec){.tv_sec = 2 * HOLD_SECONDS}); }

/* is_excused reports whether the user accepts that the call at a place relies on buffering. It needs the lock. */
static int is_excused(word place)
{
	static struct table answers;
	struct answer {
		struct node node;
		int is_excused;
	} *answer;
	if (!strict.asks_for_excuses)
		return 0;
	if (!(answer = find(&answers, place, 0))) {
		answer = allocate(sizeof *answer);
		answer->is_excused = ask_agent(NOTICE_QUESTION, place);
		insert(&answers, &answer->node, place);
	}
	return answer->is_excused;
}
