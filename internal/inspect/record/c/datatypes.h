/* A cache of the sizes of datatypes. Each thread's slot has its own, so it needs no lock. */

enum { CACHED_TYPE_BITS = 3 };

static struct type_cache {
	uint32_t handles_freed; /* the value of that variable for which the cache holds */
	struct {
		word handle;
		int64_t size;
	} types[1 << CACHED_TYPE_BITS];
} type_caches[MAX_THREADS];

static inline int64_t cached_type_size(word type)
{
	struct type_cache *cache = &type_caches[this_thread.slot - page->threads];
	if (cache->handles_freed != LOAD(handles_freed))
		*cache = (struct type_cache){.handles_freed = LOAD(handles_freed)};
	int i = (type * GOLDEN_RATIO) >> (64 - CACHED_TYPE_BITS);
	if (cache->types[i].handle != type) {
		cache->types[i].size = type_size(type);
		cache->types[i].handle = type;
	}
	return cache->types[i].size;
}
