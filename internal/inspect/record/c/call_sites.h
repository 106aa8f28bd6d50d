/*
 * Finds the program's own place for a call that has come through the bindings of Fortran or through mpi4py.
 *
 * Such a call returns into the bindings, so its return address is the same for every line of the program. Its site is
 * the first return address outside the bindings, or else Python's code object and the position in that.
 */

enum { MAX_BINDINGS = 6 };

static struct {
	int count;
	struct {
		word base, size;
		int is_python;
	} objects[MAX_BINDINGS];

	/* These are libgcc's unwinder, which every Fortran runtime loads. */
	int (*backtrace)(int (*visit)(void *context, void *state), void *state);
	word (*address_of)(void *context), (*stack_of)(void *context);

	word (*thread_state)(void); /* Python's, which may be called without its global lock */
	word code_type;
	const struct python_layout *layout;
	int layout_is_checked;

	/* These only read an object, and so need no global lock either. */
	int (*line_at)(word code, int offset);
	long (*length_of)(word text);
	uint32_t (*letter_at)(word text, long index);
} bindings;

static void note_python(const struct object *o)
{
	const char *(*version)(void) = (void *)find_function(o, "Py_GetVersion");
	const ElfW(Sym) *code_type = find_symbol(o, "PyCode_Type").found;
	if (!version || !code_type)
		return;
	for (size_t i = 0; i < sizeof python_layouts / sizeof *python_layouts; i++)
		if (!strncmp(version(), python_layouts[i].version, strlen(python_layouts[i].version)))
			bindings.layout = &python_layouts[i];
	bindings.code_type = o->base + code_type->st_value;
	bindings.thread_state = (void *)find_function(o, "PyGILState_GetThisThreadState");
	bindings.line_at = (void *)find_function(o, "PyCode_Addr2Line");
	bindings.length_of = (void *)find_function(o, "PyUnicode_GetLength");
	bindings.letter_at = (void *)find_function(o, "PyUnicode_ReadChar");
}

static int note_python_if_there(struct dl_phdr_info *info, size_t size, void *unused)
{
	struct object o;
	(void)size, (void)unused;
	if (read_object(info, &o))
		note_python(&o);
	return bindings.thread_state != NULL;
}

/* note_bindings is called for each loaded object, under the loader's lock. */
static void note_bindings(const struct object *o)
{
	int is_python = find_function(o, "PyInit_MPI") != NULL;
	int is_fortran = starts_with(o->soname, "libmpi_mpifh") || starts_with(o->soname, "libmpi_usempi") ||
			 starts_with(o->soname, "libmpifort") || starts_with(o->soname, "libmpichfort");
	if (starts_with(o->soname, "libgcc_s.")) {
		bindings.address_of = (void *)find_function(o, "_Unwind_GetIP");
		bindings.stack_of = (void *)find_function(o, "_Unwind_GetCFA");
		bindings.backtrace = (void *)find_function(o, "_Unwind_Backtrace");
	}
	if ((!is_python && !is_fortran) || bindings.count == MAX_BINDINGS)
		return;
	if (is_python && !bindings.thread_state)
		dl_iterate_phdr(note_python_if_there, NULL);
	bindings.objects[bindings.count].base = o->base;
	bindings.objects[bindings.count].size = o->size;
	bindings.objects[bindings.count].is_python = is_python;
	__atomic_store_n(&bindings.count, bindings.count + 1, __ATOMIC_RELEASE);
}

/* binding_at returns the index of the bindings that hold an address, or -1. */
static inline int binding_at(word address)
{
	int i = __atomic_load_n(&bindings.count, __ATOMIC_ACQUIRE);
	while (i-- > 0 && address - bindings.objects[i].base >= bindings.objects[i].size)
		continue;
	return i;
}

/* A frame_shape says, for one return address in the bindings, where that frame keeps its own return address. It fits
 * one word, so that threads need no lock. The sizes are in words, and are 0 if they could not be found. */
union frame_shape {
	struct {
		word address : 48, size : 8, slot : 8;
	};
	word all;
};

struct frame_search {
	word address, stack; /* of the frame whose shape is wanted */
	int is_found;
	word next_address, next_stack;
};

static int visit_frame(void *context, void *state)
{
	enum { GO_ON = 0, STOP = 4 }; /* _URC_NO_REASON and _URC_NORMAL_STOP */
	struct frame_search *s = state;
	if (s->is_found) {
		s->next_address = bindings.address_of(context);
		s->next_stack = bindings.stack_of(context);
		return STOP;
	}
	s->is_found = bindings.address_of(context) == s->address && bindings.stack_of(context) == s->stack;
	return GO_ON;
}

static RARE union frame_shape measure_frame(word address, word stack)
{
	enum { MAX_WORDS = 255 };
	struct frame_search s = {.address = address, .stack = stack};
	int saved = errno;
	if (bindings.backtrace && bindings.address_of && bindings.stack_of)
		bindings.backtrace(visit_frame, &s);
	errno = saved;
	word size = (s.next_stack - stack) / sizeof(word);
	for (word slot = size <= MAX_WORDS ? size : 0; slot-- > 0;)
		if (((word *)stack)[slot] == s.next_address)
			return (union frame_shape){{address, size, slot}};
	return (union frame_shape){{address, 0, 0}};
}

/* shape_of unwinds the stack only the first time that it meets an address, since that takes microseconds. */
static union frame_shape shape_of(word address, word stack)
{
	enum { SHAPES = 1024, MAX_PROBES = 16 };
	static union frame_shape shapes[SHAPES];
	for (word i = 0; i < MAX_PROBES; i++) {
		union frame_shape *entry = &shapes[(mix(0, address) + i) % SHAPES], known = {.all = LOAD(entry->all)};
		if (!known.all) {
			known = measure_frame(address, stack);
			STORE(entry->all, known.all);
		}
		if (known.address == address)
			return known;
	}
	return (union frame_shape){.all = 0};
}

static word fortran_site(word address, word stack)
{
	enum { MAX_DEPTH = 4 }; /* The module mpi_f08 calls the older bindings. */
	for (int depth = 0; depth < MAX_DEPTH; depth++) {
		union frame_shape shape = shape_of(address, stack);
		if (!shape.size)
			return 0;
		address = ((word *)stack)[shape.slot];
		stack += shape.size * sizeof(word);
		if (binding_at(address) < 0)
			return address;
	}
	return 0;
}

/* is_readable has the kernel try the four bytes around an address. */
static int is_readable(word address)
{
	enum { FUTEX_CMP_REQUEUE_PRIVATE = 4 | 128 }; /* It wakes no thread, and fails with EFAULT for a bad address. */
	int saved = errno;
	address &= ~(word)3;
	int is = syscall(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0L, 0L, address, 0L) >= 0 || errno == EAGAIN;
	errno = saved;
	return is;
}

/* python_word reads the interpreter's memory. Until the layout has proved right, it tries the address first, so that a
 * build of Python with another layout cannot crash the rank. */
static word python_word(word address)
{
	return bindings.layout_is_checked || (address % sizeof(word) == 0 && is_readable(address)) ? *(word *)address : 0;
}

/* scramble_of returns what a position in a code object is scrambled with. */
static word scramble_of(word code)
{
	const struct python_layout *layout = bindings.layout;
	word key = python_word(code + layout->file) ^ python_word(code + layout->line_table) * python_multiplier;
	return key * python_multiplier >> (64 - PYTHON_POSITION_BITS);
}

/* python_site serves only the process's first thread, because the state of any other may be freed under it when the
 * interpreter shuts down. pystack.Locate takes the result apart. */
static word python_site(void)
{
	const struct python_layout *layout = bindings.layout;
	if (!layout || !bindings.thread_state || !this_thread.slot || this_thread.slot->tid != page->head.pid)
		return 0;
	word frame = bindings.thread_state();
	for (int i = 0; frame && i < layout->links; i++)
		frame = python_word(frame + layout->to_frame[i]);
	if (!frame)
		return 0;
	word code = python_word(frame + layout->code) & ~(word)7;
	if (!code || python_word(code + sizeof(word)) != bindings.code_type) {
		if (!bindings.layout_is_checked)
			bindings.layout = NULL;
		return 0;
	}
	word instruction = python_word(frame + layout->instruction);
	word position = layout->instruction_is_pointer ? instruction - code : (uint32_t)instruction;
	word scramble = scramble_of(code);
	bindings.layout_is_checked = 1;
	if (position >> PYTHON_POSITION_BITS || code >> 3 >> PYTHON_CODE_BITS)
		return 0;
	position ^= scramble;
	return (word)1 << 63 | position << PYTHON_CODE_BITS | code >> 3;
}

static RARE word site_behind(int binding, word address, word stack)
{
	if (bindings.objects[binding].is_python)
		return python_site();
	return stack ? fortran_site(address, stack) : 0;
}

/* site_of takes a call's return address and its caller's stack pointer. It returns 0 if the program has made the call
 * itself, or if its site cannot be found. */
static inline word site_of(word address, word stack)
{
	int binding = binding_at(address);
	return binding < 0 ? 0 : site_behind(binding, address, stack);
}

/* place_of returns what the agent is to look up for a call. */
static inline word place_of(const struct call *call) { return call->site ? call->site : call->caller; }
