/*
 * Notes the file and the line of a site in Python.
 *
 * The agent reads those from the interpreter's memory while that runs. A warning at the job's end comes too late for
 * that, so the page keeps them for the sites that it may name.
 */

/* copy_letters keeps the end of a Python string that is too long. */
static void copy_letters(uint16_t *to, long room, word text)
{
	long length = bindings.length_of(text), first = length > room ? length - room : 0;
	for (long i = first; i < length; i++) {
		uint32_t letter = bindings.letter_at(text, i);
		to[i - first] = letter > UINT16_MAX ? '?' : letter;
	}
}

/* note_python_place takes the site of a call that the thread is in, and ignores one that is not Python's. Only the
 * process's first thread has such sites, so it needs no lock. */
static void note_python_place(word site)
{
	enum { MAX_PROBES = 32 };
	if (!(site >> 63) || !bindings.line_at || !bindings.length_of || !bindings.letter_at)
		return;
	for (word i = 0; i < MAX_PROBES; i++) {
		struct python_place *place = &page->python_places[(mix(0, site) + i) % MAX_PYTHON_PLACES];
		if (place->site == site)
			return;
		if (place->site)
			continue;
		const struct python_layout *layout = bindings.layout;
		word code = (site & (((word)1 << PYTHON_CODE_BITS) - 1)) << 3;
		long position = (site >> PYTHON_CODE_BITS ^ scramble_of(code)) & ((1 << PYTHON_POSITION_BITS) - 1);
		long offset = layout->instruction_is_pointer ? position - layout->bytecode
							     : position * layout->instruction_unit;
		place->line = bindings.line_at(code, offset);
		copy_letters(place->function, FUNCTION_LETTERS, python_word(code + layout->name));
		copy_letters(place->file, FILE_LETTERS, python_word(code + layout->file));
		publish();
		place->site = site;
		return;
	}
}
