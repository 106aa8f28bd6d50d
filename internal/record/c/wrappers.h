/* One wrapper for each form of each line of calls.h. It declares as many parameters as the call has. */

#define PARAMETERS_0 void
#define PARAMETERS_1 word a1
#define PARAMETERS_2 PARAMETERS_1, word a2
#define PARAMETERS_3 PARAMETERS_2, word a3
#define PARAMETERS_4 PARAMETERS_3, word a4
#define PARAMETERS_5 PARAMETERS_4, word a5
#define PARAMETERS_6 PARAMETERS_5, word a6
#define PARAMETERS_7 PARAMETERS_6, word a7
#define PARAMETERS_8 PARAMETERS_7, word a8
#define PARAMETERS_9 PARAMETERS_8, word a9
#define PARAMETERS_10 PARAMETERS_9, word a10
#define PARAMETERS_11 PARAMETERS_10, word a11
#define PARAMETERS_12 PARAMETERS_11, word a12

#define ARGUMENTS_0 0
#define ARGUMENTS_1 ARGUMENTS_0, a1
#define ARGUMENTS_2 ARGUMENTS_1, a2
#define ARGUMENTS_3 ARGUMENTS_2, a3
#define ARGUMENTS_4 ARGUMENTS_3, a4
#define ARGUMENTS_5 ARGUMENTS_4, a5
#define ARGUMENTS_6 ARGUMENTS_5, a6
#define ARGUMENTS_7 ARGUMENTS_6, a7
#define ARGUMENTS_8 ARGUMENTS_7, a8
#define ARGUMENTS_9 ARGUMENTS_8, a9
#define ARGUMENTS_10 ARGUMENTS_9, a10
#define ARGUMENTS_11 ARGUMENTS_10, a11
#define ARGUMENTS_12 ARGUMENTS_11, a12

/* dispatch is inlined into a wrapper, where all but the arguments are constants. */
INLINE int dispatch(int id, int arity, const word *args, word caller, word caller_stack)
{
	if (is_frequent(id) && has_shortcut(id, args))
		return take_shortcut(id, args, caller);
	struct invocation in; /* clearing it would cost as much as a short call's record */
	in.id = id;
	in.caller = caller;
	in.caller_stack = caller_stack;
#pragma GCC unroll 13
	for (int i = 0; i <= arity; i++)
		in.args[i] = args[i];
	return invoke(&in);
}

/* The agent names a stack's MPI call after its wrapper, so the names stay in the symbol table. */
#define WRAPPER(name, id, arity) WRAPPER_OF_ARITY(name, id, arity)
#define WRAPPER_OF_ARITY(name, id, arity)                                                                       \
	static int rankrun_##name(PARAMETERS_##arity)                                                           \
	{                                                                                                       \
		const word args[MOST_ARGUMENTS + 1] = {ARGUMENTS_##arity};                                      \
		return dispatch(id, arity, args, (word)__builtin_return_address(0), (word)__builtin_dwarf_cfa()); \
	}

#define CALL(name, ...)                                              \
	WRAPPER(MPI_##name, OP_##name * FORMS, ARITY(__VA_ARGS__)) \
	WRAPPER(PMPI_##name, OP_##name * FORMS + PROFILED, ARITY(__VA_ARGS__))
#define WIDE(name, ...)                                                          \
	CALL(name, __VA_ARGS__)                                                  \
	WRAPPER(MPI_##name##_c, OP_##name * FORMS + LARGE, ARITY(__VA_ARGS__)) \
	WRAPPER(PMPI_##name##_c, OP_##name * FORMS + LARGE + PROFILED, ARITY(__VA_ARGS__))
#include "calls.h"
#undef CALL
#undef WIDE

static const function wrappers[OPS * FORMS] = {
#define CALL(name, ...) rankrun_MPI_##name, rankrun_PMPI_##name, NULL, NULL,
#define WIDE(name, ...) rankrun_MPI_##name, rankrun_PMPI_##name, rankrun_MPI_##name##_c, rankrun_PMPI_##name##_c,
#include "calls.h"
#undef CALL
#undef WIDE
};
