/* A cache of what is known about datatypes. Each thread's slot has its own, so it needs no lock. */

enum { CACHED_TYPE_BITS = 3, NOT_ASKED = -1 };

static struct type_cache {
	uint64_t version; /* see cache_version */
	struct cached_type {
		word handle;
		int64_t size;
		int numbers; /* NOT_ASKED, or else as from numbers_of */
	} types[1 << CACHED_TYPE_BITS];
} type_caches[MAX_THREADS];

static inline struct cached_type *cached_type(word type)
{
	struct type_cache *cache = &type_caches[this_thread.slot - page->threads];
	if (cache->version != LOAD(cache_version))
		*cache = (struct type_cache){.version = LOAD(cache_version)};
	struct cached_type *cached = &cache->types[(type * GOLDEN_RATIO) >> (64 - CACHED_TYPE_BITS)];
	if (cached->handle != type)
		*cached = (struct cached_type){type, type_size(type), NOT_ASKED};
	return cached;
}

static inline int64_t cached_type_size(word type) { return cached_type(type)->size; }

static inline int cached_numbers(word type)
{
	struct cached_type *cached = cached_type(type);
	if (cached->numbers == NOT_ASKED)
		cached->numbers = numbers_of(type);
	return cached->numbers;
}
