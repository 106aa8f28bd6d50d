/*
 * Puts the wrappers in front of an MPI library's functions.
 *
 * The recorder exports no MPI name. If it did, it would take calls that are
 * meant for another definition, such as a plug-in's serial stubs, and a program
 * would find functions that its library lacks. It changes the library's own
 * symbol table instead, and the references that the loader has already bound to
 * it. A call therefore reaches a wrapper exactly if it would have reached that
 * library: from behind any profiler or ABI translator, and through dlsym too.
 */

#if defined __x86_64__
enum { BINDS_CALL = R_X86_64_JUMP_SLOT, BINDS_ADDRESS = R_X86_64_GLOB_DAT, BINDS_DATA = R_X86_64_64 };
#elif defined __aarch64__
enum { BINDS_CALL = R_AARCH64_JUMP_SLOT, BINDS_ADDRESS = R_AARCH64_GLOB_DAT, BINDS_DATA = R_AARCH64_ABS64 };
#else
#error "the recorder knows only x86-64 and AArch64"
#endif

static const char *names[OPS * FORMS]; /* of the functions that are hooked, in the library's own string table */

/* wrapper_for gives MPI_x and PMPI_x one wrapper if they are one function, since a program may compare them. */
static function wrapper_for(int id) { return wrappers[nexts[id] == nexts[id & ~PROFILED] ? id & ~PROFILED : id]; }

static struct search find_form(const struct object *library, int id)
{
	char name[sizeof "PMPI__c" + sizeof shapes[0].name] = "PMPI_";
	strcat(name, shapes[id / FORMS].name);
	strcat(name, id & LARGE ? "_c" : "");
	return wrappers[id] ? find_symbol(library, id & PROFILED ? name : name + 1) : (struct search){0};
}

/* is_plain reports whether each call is one ordinary function of the library's, which no other tool has redirected. */
static int is_plain(const struct object *library)
{
	for (int id = 0; id < OPS * FORMS; id++) {
		struct search s = find_form(library, id);
		if (s.count > 1)
			return 0;
		if (s.found && (ELF64_ST_TYPE(s.found->st_info) != STT_FUNC || !segment_at(library, library->base + s.found->st_value)))
			return 0;
	}
	return 1;
}

/* redirect_symbols makes the loader find the wrappers from now on. */
static int redirect_symbols(const struct object *library)
{
	struct span table = span_at(library, (word)library->symbols);
	if (!unprotect(table))
		return 0;
	find_helpers(library);
	for (int id = 0; id < OPS * FORMS; id++) {
		ElfW(Sym) *symbol = find_form(library, id).found;
		nexts[id] = symbol ? (function)(library->base + symbol->st_value) : NULL;
		names[id] = symbol ? library->strings + symbol->st_name : NULL;
		if (symbol)
			symbol->st_value = (word)wrapper_for(id) - library->base;
	}
	protect(table);
	return 1;
}

/* bound_call returns the call that a relocation has been bound to, or -1. */
static int bound_call(const struct object *o, const ElfW(Rela) *relocation, const struct object *library)
{
	uint32_t type = ELF64_R_TYPE(relocation->r_info);
	word target;
	if (type != BINDS_CALL && type != BINDS_ADDRESS && type != BINDS_DATA)
		return -1;
	memcpy(&target, (void *)(o->base + relocation->r_offset), sizeof target);
	if (target - library->base > library->size)
		return -1;
	const char *name = o->strings + o->symbols[ELF64_R_SYM(relocation->r_info)].st_name;
	if (strncmp(name + (*name == 'P'), "MPI_", 4))
		return -1;
	for (int id = 0; id < OPS * FORMS; id++)
		if ((word)nexts[id] == target && !strcmp(names[id], name))
			return id;
	return -1;
}

static void redirect_relocations(const struct object *o, const ElfW(Rela) *table, size_t count, const struct object *library)
{
	struct span open = {0, 0, PROT_NONE};
	for (size_t i = 0; i < count; i++) {
		int id = bound_call(o, &table[i], library);
		if (id < 0)
			continue;
		word slot = o->base + table[i].r_offset;
		struct span span = span_at(o, slot);
		if (span.start != open.start || span.protection != open.protection) {
			protect(open);
			open = span;
			if (!unprotect(open)) {
				mpi.bypassed = 1;
				return;
			}
		}
		function wrapper = wrapper_for(id);
		memcpy((void *)slot, &wrapper, sizeof wrapper);
	}
	protect(open);
}

/* redirect_references changes what one object has already had bound to the library. */
static int redirect_references(struct dl_phdr_info *info, size_t size, void *library)
{
	struct object o;
	(void)size;
	if (read_object(info, &o)) {
		redirect_relocations(&o, o.relocations + o.relative_count, o.relocation_count - o.relative_count, library);
		redirect_relocations(&o, o.plt_relocations, o.plt_relocation_count, library);
	}
	return 0;
}

/* hook reports whether the wrappers now stand in front of the object. */
static int hook(struct object *library)
{
	function init = find_function(library, "MPI_Init");
	if (init == wrappers[OP_Init * FORMS])
		return 1;
	if (!init || page || abi_of(library) == UNKNOWN_ABI || !is_plain(library) || !redirect_symbols(library))
		return 0;
	dl_iterate_phdr(redirect_references, library);
	return 1;
}

/* The loader's lock, which dl_iterate_phdr holds, guards this. */
static struct {
	unsigned long long unloads; /* the loader's count, at the last scan */
	int examined;               /* so many objects, from the start of its list */
	int hooked;
} scan;

/* examine hooks the first MPI library. The calls to a second one go straight there. */
static int examine(struct dl_phdr_info *info, size_t size, void *visited)
{
	int position = ++*(int *)visited;
	struct object o;
	(void)size;
	if (scan.unloads != info->dlpi_subs) { /* the library may be gone, and the list has shifted */
		scan.unloads = info->dlpi_subs;
		scan.examined = scan.hooked = 0;
	}
	if (!scan.hooked && position > scan.examined) {
		scan.examined = position;
		/* The first object is the program, whose calls of its own functions go through no table. */
		scan.hooked = position > 1 && read_object(info, &o) && hook(&o);
	}
	return scan.hooked;
}

/* As a constructor, this serves a program that was built with -pg, and so has its own __gmon_start__. */
static __attribute__((constructor)) void find_library(void)
{
	if (!dl_iterate_phdr)
		return;
	int visited = 0, saved = errno;
	dl_iterate_phdr(examine, &visited);
	errno = saved;
}

/* The C library's start-up code in every shared object calls a function of this name, if there is one. That comes
 * after the loader has bound the references of all that it loads together, and before their constructors run. */
EXPORT void __gmon_start__(void) { find_library(); }

static function next_dladdr;

static int find_next_dladdr(struct dl_phdr_info *info, size_t size, void *passed_ours)
{
	struct object o;
	(void)size;
	if (!read_object(info, &o))
		return 0;
	function next = *(int *)passed_ours ? find_function(&o, "dladdr") : NULL;
	if (next)
		STORE(next_dladdr, next);
	*(int *)passed_ours |= segment_at(&o, (word)find_library) != NULL;
	return next != NULL;
}

/* dladdr answers for a wrapper as for the function behind it. Programs find their MPI library's file that way. */
EXPORT int dladdr(const void *address, Dl_info *info)
{
	int passed_ours = 0;
	if (!LOAD(next_dladdr) && !dl_iterate_phdr(find_next_dladdr, &passed_ours))
		return 0;
	for (int id = 0; id < OPS * FORMS; id++)
		if (nexts[id] && (const void *)wrappers[id] == address && LOAD(next_dladdr)(nexts[id], info)) {
			info->dli_sname = names[id];
			info->dli_saddr = (void *)address;
			return 1;
		}
	return LOAD(next_dladdr)(address, info);
}
