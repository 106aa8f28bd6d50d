/* Hash tables and lists of records that come from malloc, and so have no limit. They need the lock. */

enum { BUCKET_BITS = 12 };

/* A node is the first member of a record in a table. Several records may have one key, and the newest is found first.
 * A handle may be reused as soon as it is freed, so a serial tells which record a call is about. */
struct node {
	struct node *next;
	word key;
	uint64_t serial;
};

struct table {
	struct node *buckets[1 << BUCKET_BITS];
};

static inline struct node **bucket_of(struct table *table, word key)
{
	return &table->buckets[key * GOLDEN_RATIO >> (64 - BUCKET_BITS)];
}

static void insert(struct table *table, struct node *node, word key)
{
	static uint64_t serials;
	*node = (struct node){*bucket_of(table, key), key, ++serials};
	*bucket_of(table, key) = node;
}

/* find returns the record with a key and a serial, or NULL. The serial 0 stands for any. */
static void *find(struct table *table, word key, uint64_t serial)
{
	struct node *node = *bucket_of(table, key);
	while (node && (node->key != key || (serial && node->serial != serial)))
		node = node->next;
	return node;
}

static void take_out(struct table *table, struct node *node)
{
	struct node **link = bucket_of(table, node->key);
	while (*link != node)
		link = &(*link)->next;
	*link = node->next;
}

#define FOR_EACH_IN_TABLE(type, record, table)                \
	for (int bucket = 0; bucket < 1 << BUCKET_BITS; bucket++) \
		for (type *record = (type *)(table).buckets[bucket]; record; record = (type *)record->node.next)

/* A link is the first member of a record in a list. */
struct link {
	struct link *previous, *next;
};

struct list {
	struct link *first, *last;
	size_t length;
};

static void append(struct list *list, struct link *link)
{
	*link = (struct link){list->last, NULL};
	*(list->last ? &list->last->next : &list->first) = link;
	list->last = link;
	list->length++;
}

/* discard takes a record out of its list, and frees it. */
static void discard(struct list *list, struct link *link)
{
	*(link->previous ? &link->previous->next : &list->first) = link->next;
	*(link->next ? &link->next->previous : &list->last) = link->previous;
	list->length--;
	free(link);
}

/* The loop's body may discard the present record. */
#define FOR_EACH_IN_LIST(type, record, list) \
	for (type *record = (type *)(list).first, *after; record && (after = (type *)record->link.next, 1); record = after)
