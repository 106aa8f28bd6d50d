/*
 * Reads and changes the ELF objects that are loaded.
 *
 * The recorder does not use dlsym, for two reasons. Before glibc 2.34 it lies in a library of its own, and it would
 * clear an error that the program may be about to ask dlerror for.
 */

/* An object is a program or a shared library, with the tables of its dynamic section. */
struct object {
	word base, size; /* the range of addresses that it is loaded at */
	const ElfW(Phdr) *segments;
	int segment_count;
	ElfW(Sym) *symbols;
	const char *strings, *soname;
	const uint32_t *gnu_hash, *sysv_hash;
	const ElfW(Rela) *relocations, *plt_relocations;
	size_t relocation_count, plt_relocation_count;
	size_t relative_count; /* the number of relocations that name no symbol, which come first */
};

static const ElfW(Phdr) *find_segment(const struct object *o, uint32_t type)
{
	for (int i = 0; i < o->segment_count; i++)
		if (o->segments[i].p_type == type)
			return &o->segments[i];
	return NULL;
}

/* segment_at returns the loaded segment that holds an address, or NULL. */
static const ElfW(Phdr) *segment_at(const struct object *o, word address)
{
	/* An address below the segment makes the difference wrap around, so one comparison tests both ends. */
	for (int i = 0; i < o->segment_count; i++)
		if (o->segments[i].p_type == PT_LOAD && address - o->base - o->segments[i].p_vaddr < o->segments[i].p_memsz)
			return &o->segments[i];
	return NULL;
}

/* read_object fills in o from the loader's description, and reports whether the object has dynamic symbols. */
static int read_object(const struct dl_phdr_info *info, struct object *o)
{
	*o = (struct object){.base = info->dlpi_addr, .segments = info->dlpi_phdr, .segment_count = info->dlpi_phnum};
	const ElfW(Phdr) *dynamic = find_segment(o, PT_DYNAMIC);
	if (!dynamic)
		return 0;
	for (int i = 0; i < o->segment_count; i++)
		if (o->segments[i].p_type == PT_LOAD) /* They are in rising order, so the last one gives the size. */
			o->size = o->segments[i].p_vaddr + o->segments[i].p_memsz;
	word soname = 0;
	for (const ElfW(Dyn) *entry = (void *)(o->base + dynamic->p_vaddr); entry->d_tag != DT_NULL; entry++) {
		word value = entry->d_un.d_val;
		/* The loader has added the base to an address, unless the section is read-only. */
		void *table = (void *)(value < o->base ? o->base + value : value);
		switch (entry->d_tag) {
		case DT_SYMTAB: o->symbols = table; break;
		case DT_STRTAB: o->strings = table; break;
		case DT_GNU_HASH: o->gnu_hash = table; break;
		case DT_HASH: o->sysv_hash = table; break;
		case DT_RELA: o->relocations = table; break;
		case DT_JMPREL: o->plt_relocations = table; break;
		case DT_RELASZ: o->relocation_count = value / sizeof(ElfW(Rela)); break;
		case DT_PLTRELSZ: o->plt_relocation_count = value / sizeof(ElfW(Rela)); break;
		case DT_RELACOUNT: o->relative_count = value; break;
		case DT_SONAME: soname = value; break;
		}
	}
	if (!o->symbols || !o->strings)
		return 0;
	o->soname = o->strings + soname; /* Without DT_SONAME this is the empty string that begins the table. */
	return 1;
}

/* A search is the lookup of one symbol, and its result. */
struct search {
	const char *name;
	ElfW(Sym) *found;
	int count; /* of definitions: there may be one for each version */
};

/* match_symbol counts the symbol at an index if it defines the name. */
static void match_symbol(const struct object *o, uint32_t index, struct search *search)
{
	ElfW(Sym) *symbol = &o->symbols[index];
	if (symbol->st_shndx != SHN_UNDEF && !strcmp(o->strings + symbol->st_name, search->name)) {
		search->found = symbol;
		search->count++;
	}
}

/* A GNU hash table has four words, a Bloom filter that is skipped here, the buckets, and a hash for each symbol. A
 * bucket holds the index of the first of its symbols, which lie side by side. */
static void search_gnu_table(const struct object *o, struct search *search)
{
	uint32_t hash = 5381;
	for (const char *c = search->name; *c; c++)
		hash = hash * 33 + (unsigned char)*c;
	uint32_t bucket_count = o->gnu_hash[0], first_hashed = o->gnu_hash[1], filter_words = o->gnu_hash[2];
	const uint32_t *buckets = (const uint32_t *)((const word *)(o->gnu_hash + 4) + filter_words);
	const uint32_t *hashes = buckets + bucket_count;
	for (uint32_t i = bucket_count ? buckets[hash % bucket_count] : 0; i; i++) {
		if ((hashes[i - first_hashed] | 1) == (hash | 1))
			match_symbol(o, i, search);
		if (hashes[i - first_hashed] & 1) /* The lowest bit marks a bucket's last symbol. */
			break;
	}
}

/* A System V hash table has two counts, the buckets, and for each symbol the index of the next in its bucket. */
static void search_sysv_table(const struct object *o, struct search *search)
{
	uint32_t hash = 0;
	for (const char *c = search->name; *c; c++) {
		hash = (hash << 4) + (unsigned char)*c;
		hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
	}
	uint32_t bucket_count = o->sysv_hash[0];
	const uint32_t *buckets = o->sysv_hash + 2, *chain = buckets + bucket_count;
	for (uint32_t i = bucket_count ? buckets[hash % bucket_count] : 0; i; i = chain[i])
		match_symbol(o, i, search);
}

/* find_symbol looks in this object alone, and not in those that it needs. */
static struct search find_symbol(const struct object *o, const char *name)
{
	struct search search = {.name = name};
	if (o->gnu_hash)
		search_gnu_table(o, &search);
	else if (o->sysv_hash)
		search_sysv_table(o, &search);
	return search;
}

static function find_function(const struct object *o, const char *name)
{
	const ElfW(Sym) *symbol = find_symbol(o, name).found;
	return symbol && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC ? (function)(o->base + symbol->st_value) : NULL;
}

/* A span is whole pages that are made writable for a moment. */
struct span {
	word start, end;
	int protection; /* the protection that the loader has given them */
};

/* span_at returns the pages around an address that all have the same protection: the part that the loader has made
 * read-only after relocation, or else the segment. The span is empty for an address outside the object. */
static struct span span_at(const struct object *o, word address)
{
	word mask = ~((word)getpagesize() - 1);
	const ElfW(Phdr) *relro = find_segment(o, PT_GNU_RELRO), *segment = segment_at(o, address);
	if (relro) {
		word start = o->base + relro->p_vaddr;
		struct span span = {start & mask, (start + relro->p_memsz) & mask, PROT_READ};
		if (span.start <= address && address < span.end)
			return span;
	}
	if (!segment)
		return (struct span){0, 0, PROT_NONE};
	word start = o->base + segment->p_vaddr;
	int protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
			 (segment->p_flags & PF_X ? PROT_EXEC : 0);
	return (struct span){start & mask, (start + segment->p_memsz + ~mask) & mask, protection};
}

/* unprotect makes a span writable, and reports whether it could. A security policy may forbid the change. */
static int unprotect(struct span span)
{
	if (span.protection & PROT_WRITE)
		return 1;
	return span.start && !mprotect((void *)span.start, span.end - span.start, span.protection | PROT_WRITE);
}

static void protect(struct span span)
{
	if (span.start && !(span.protection & PROT_WRITE))
		mprotect((void *)span.start, span.end - span.start, span.protection);
}

/* The types of relocation by which an object can hold the address of a function. */
#if defined __x86_64__
enum { BINDS_CALL = R_X86_64_JUMP_SLOT, BINDS_ADDRESS = R_X86_64_GLOB_DAT, BINDS_DATA = R_X86_64_64 };
#elif defined __aarch64__
enum { BINDS_CALL = R_AARCH64_JUMP_SLOT, BINDS_ADDRESS = R_AARCH64_GLOB_DAT, BINDS_DATA = R_AARCH64_ABS64 };
#else
#error "the recorder knows only x86-64 and AArch64"
#endif

/* find_import returns the index of a symbol that the object takes from another, or 0. A GNU hash table leaves those
 * out, and has them first. */
static uint32_t find_import(const struct object *o, const char *name)
{
	uint32_t count = o->gnu_hash ? o->gnu_hash[1] : o->sysv_hash ? o->sysv_hash[1] : 0;
	for (uint32_t i = 1; i < count; i++) {
		const char *found = o->strings + o->symbols[i].st_name;
		if (o->symbols[i].st_shndx == SHN_UNDEF && *found == *name && !strcmp(found, name))
			return i;
	}
	return 0;
}

static void bind_symbol(const struct object *o, const ElfW(Rela) *table, size_t count, uint32_t symbol, function to)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t type = ELF64_R_TYPE(table[i].r_info);
		if (ELF64_R_SYM(table[i].r_info) != symbol || (type != BINDS_CALL && type != BINDS_ADDRESS))
			continue;
		word slot = o->base + table[i].r_offset;
		struct span span = span_at(o, slot);
		if (unprotect(span)) {
			STORE(*(function *)slot, to);
			protect(span);
		}
	}
}

/* redirect_import has an object call another function in place of one that it imports, whether or not the loader has
 * bound that yet. */
static void redirect_import(const struct object *o, const char *name, function to)
{
	uint32_t symbol = find_import(o, name);
	if (!symbol)
		return;
	bind_symbol(o, o->plt_relocations, o->plt_relocation_count, symbol, to);
	bind_symbol(o, o->relocations + o->relative_count, o->relocation_count - o->relative_count, symbol, to);
}
