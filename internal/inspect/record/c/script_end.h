/*
 * Has Python write to the page how its script has ended.
 *
 * The rank's stderr cannot tell that: a script may print an exception that it has caught, or send its stderr elsewhere.
 * Nor can the agent read it from the interpreter, which is gone by the time that mpi4py calls MPI_Finalize. So an exit
 * handler writes the time on one line, and after it the traceback of any uncaught exception.
 */

static const char script_end_handler[] =
	"import atexit, sys, time\n"
	"def note_end():\n"
	"    try:\n"
	"        text, error = '%d\\n' % time.time_ns(), getattr(sys, 'last_value', None)\n"
	"        if error is not None:\n"
	"            import traceback\n"
	"            frames = [frame[:400] for frame in traceback.format_tb(sys.last_traceback)]\n"
	"            text += 'Traceback (most recent call last):\\n' + ''.join(frames[:1] + frames[1:][-32:])\n"
	"            text += ''.join(traceback.format_exception_only(type(error), error))[:1000]\n"
	"        data = text.encode(errors='replace')[:len(room) - 1]\n"
	"        room[:len(data)] = data\n"
	"    except Exception:\n"
	"        pass\n"
	"atexit.register(note_end)\n";

static int find_interpreter(struct dl_phdr_info *info, size_t size, void *found)
{
	struct object *o = found;
	(void)size;
	return read_object(info, o) && find_function(o, "PyRun_StringFlags");
}

/* watch_script_end is for an MPI_Init that mpi4py has called. It does nothing unless the thread may run Python. */
static void watch_script_end(word caller)
{
	enum { WRITABLE = 0x200, FILE_INPUT = 257 }; /* PyBUF_WRITE and Py_file_input */
	struct object o;
	int binding = binding_at(caller);
	if (binding < 0 || !bindings.objects[binding].is_python || !dl_iterate_phdr(find_interpreter, &o))
		return;
	int (*holds_lock)(void) = (void *)find_function(&o, "PyGILState_Check");
	void *(*new_dict)(void) = (void *)find_function(&o, "PyDict_New");
	void *(*new_view)(void *, long, int) = (void *)find_function(&o, "PyMemoryView_FromMemory");
	int (*set_item)(void *, const char *, void *) = (void *)find_function(&o, "PyDict_SetItemString");
	void *(*run)(const char *, int, void *, void *, void *) = (void *)find_function(&o, "PyRun_StringFlags");
	void (*release)(void *) = (void *)find_function(&o, "Py_DecRef");
	void (*clear_error)(void) = (void *)find_function(&o, "PyErr_Clear");
	if (!holds_lock || !new_dict || !new_view || !set_item || !release || !clear_error || !holds_lock())
		return;
	void *globals = new_dict(), *room = new_view(page->script_end, sizeof page->script_end, WRITABLE);
	if (globals && room && !set_item(globals, "room", room))
		release(run(script_end_handler, FILE_INPUT, globals, globals, NULL));
	clear_error();
	release(room);
	release(globals);
}
