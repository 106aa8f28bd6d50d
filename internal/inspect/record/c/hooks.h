/*
 * Puts the wrappers in front of an MPI library's functions.
 *
 * The recorder changes the library's own symbol table in memory, and the references that the loader has already bound
 * to the library. A call therefore reaches a wrapper exactly if it would have reached that library: from behind any
 * profiler or ABI translator, and through dlsym too.
 *
 * The usual way, to export MPI's names, would take calls that are meant for another definition, such as a plug-in's
 * serial stubs. It would also let a program find functions that its library lacks.
 */

/* The names of the hooked functions, by id. They point into the library's own string table. */
static const char *names[OP_COUNT * FORM_COUNT];

/* wrapper_for gives MPI_x and PMPI_x one wrapper if they are one function, since a program may compare them. */
static function wrapper_for(int id)
{
	return wrappers[originals[id] == originals[id & ~FORM_PMPI] ? id & ~FORM_PMPI : id];
}

/* find_form looks up the symbol of one form of a call. It finds nothing for a form that has no wrapper. */
static struct search find_form(const struct object *library, int id)
{
	char name[sizeof "PMPI__c" + sizeof signatures[0].name] = "PMPI_";
	strcat(name, signatures[id / FORM_COUNT].name);
	strcat(name, id & FORM_LARGE ? "_c" : "");
	return wrappers[id] ? find_symbol(library, id & FORM_PMPI ? name : name + 1) : (struct search){0};
}

/* can_hook reports whether each call is one ordinary function in the library, which no other tool has redirected. */
static int can_hook(const struct object *library)
{
	for (int id = 0; id < OP_COUNT * FORM_COUNT; id++) {
		struct search s = find_form(library, id);
		if (s.count > 1)
			return 0;
		if (!s.found)
			continue;
		if (ELF64_ST_TYPE(s.found->st_info) != STT_FUNC || !segment_at(library, library->base + s.found->st_value))
			return 0;
	}
	return 1;
}

/* redirect_symbols makes the loader find the wrappers from now on, and reports whether it could. */
static int redirect_symbols(const struct object *library)
{
	struct span table = span_at(library, (word)library->symbols);
	if (!unprotect(table))
		return 0;
	find_utilities(library);
	for (int id = 0; id < OP_COUNT * FORM_COUNT; id++) {
		ElfW(Sym) *symbol = find_form(library, id).found;
		originals[id] = symbol ? (function)(library->base + symbol->st_value) : NULL;
		names[id] = symbol ? library->strings + symbol->st_name : NULL;
		if (symbol)
			symbol->st_value = (word)wrapper_for(id) - library->base;
	}
	protect(table);
	return 1;
}

/* bound_call returns the id of the call that a relocation has been bound to, or -1. */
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
	for (int id = 0; id < OP_COUNT * FORM_COUNT; id++)
		if ((word)originals[id] == target && !strcmp(names[id], name))
			return id;
	return -1;
}

/* redirect_relocations keeps one span writable at a time, since neighbouring relocations mostly share one. */
static void redirect_relocations(const struct object *o, const ElfW(Rela) *table, size_t count,
				 const struct object *library)
{
	struct span writable = {0, 0, PROT_NONE};
	for (size_t i = 0; i < count; i++) {
		int id = bound_call(o, &table[i], library);
		if (id < 0)
			continue;
		word slot = o->base + table[i].r_offset;
		struct span span = span_at(o, slot);
		if (span.start != writable.start || span.protection != writable.protection) {
			protect(writable);
			writable = span;
			if (!unprotect(writable)) {
				mpi.bypassed = 1;
				return;
			}
		}
		function wrapper = wrapper_for(id);
		memcpy((void *)slot, &wrapper, sizeof wrapper);
	}
	protect(writable);
}

/* redirect_references changes the references of one object that are already bound to the library. */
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

/* hook puts the wrappers in front of an object if it is a known MPI library, and reports whether they stand there now.
 * Once the page exists, no further library is hooked, since the page describes the first. */
static int hook(struct object *library)
{
	function init = find_function(library, "MPI_Init");
	if (init == wrappers[OP_Init * FORM_COUNT])
		return 1;
	if (!init || page || abi_of(library) == UNKNOWN_ABI || !can_hook(library) || !redirect_symbols(library))
		return 0;
	dl_iterate_phdr(redirect_references, library);
	return 1;
}

/* How far the loader's list of objects has been scanned. The loader's lock, which dl_iterate_phdr holds, guards it. */
static struct {
	unsigned long long unloads; /* the loader's count of unloaded objects, at the last scan */
	int examined;               /* the number of objects, from the start of the list, that have been examined */
	int hooked;
} scan;

/* examine is called for each loaded object. It hooks the first MPI library, and calls to a second are not recorded. */
static int examine(struct dl_phdr_info *info, size_t size, void *visited)
{
	int position = ++*(int *)visited;
	struct object o;
	(void)size;
	if (scan.unloads != info->dlpi_subs) {
		/* The hooked library may be gone, and positions in the list have shifted, so the scan starts again. */
		scan.unloads = info->dlpi_subs;
		scan.examined = scan.hooked = 0;
	}
	if (position <= scan.examined)
		return 0;
	scan.examined = position;
	if (!read_object(info, &o))
		return 0;
	/* The first object is the program. It cannot be hooked, since it calls its own functions directly. */
	if (!scan.hooked && position > 1)
		scan.hooked = hook(&o);
	if (binding_at(o.base) < 0)
		note_bindings(&o);
	if (fatal.is_armed)
		watch_object(&o);
	else if (scan.hooked)
		watch_for_failures();
	return 0;
}

/* find_library scans the objects that are new. It normally runs from __gmon_start__. It is also a constructor, for a
 * program that was built with -pg and so has a __gmon_start__ of its own. */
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

/* find_next_dladdr looks for the first dladdr in the objects that follow the recorder. */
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
	for (int id = 0; id < OP_COUNT * FORM_COUNT; id++)
		if (originals[id] && (const void *)wrappers[id] == address && LOAD(next_dladdr)(originals[id], info)) {
			info->dli_sname = names[id];
			info->dli_saddr = (void *)address;
			return 1;
		}
	return LOAD(next_dladdr)(address, info);
}
