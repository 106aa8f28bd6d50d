/* The page's table of requests. These functions need the lock. */

/* This is what the recorder knows of each slot, and the agent does not need. */
static struct {
	word handle;
	uint32_t generation; /* rises when the slot is freed */
	uint16_t next_free;
	uint8_t persistent;
	uint8_t held; /* another thread may be in a call that completes the request */
} request_info[MAX_REQUESTS];
static uint16_t first_free_request;

/* add_request returns a slot for the request that a call has made. If the table is full, it marks the whole page as
 * lossy and returns 0. */
static int add_request(const struct call *call, enum request_state state)
{
	int slot = first_free_request;
	if (slot) {
		first_free_request = request_info[slot].next_free;
	} else if (page->head.request_slots < MAX_REQUESTS) {
		slot = page->head.request_slots++;
	} else {
		page->head.lossy = 1;
		return 0;
	}
	page->requests[slot] = (struct request){.call = *call, .state = state};
	request_info[slot].handle = request_info[slot].persistent = request_info[slot].held = 0;
	requests_on[call->comm]++;
	return slot;
}

static void remove_request(int slot)
{
	/* The handle's entry stays if it leads elsewhere: the library may have given the handle to another thread. */
	struct entry *entry = look_up(request_map, request_info[slot].handle);
	if ((int)entry->slot == slot)
		erase(request_map, entry);
	request_info[slot].generation++;
	requests_on[page->requests[slot].call.comm]--;
	page->requests[slot].state = REQUEST_UNUSED;
	request_info[slot].next_free = first_free_request;
	first_free_request = slot;
}
