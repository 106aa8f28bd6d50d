/* Defines one wrapper for each form of each call. A wrapper declares exactly as many parameters as its call has, so
 * that it needs no knowledge of the machine's calling convention. */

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

#define STORE_ARGUMENTS_0 in.args[0] = 0
#define STORE_ARGUMENTS_1 STORE_ARGUMENTS_0, in.args[1] = a1
#define STORE_ARGUMENTS_2 STORE_ARGUMENTS_1, in.args[2] = a2
#define STORE_ARGUMENTS_3 STORE_ARGUMENTS_2, in.args[3] = a3
#define STORE_ARGUMENTS_4 STORE_ARGUMENTS_3, in.args[4] = a4
#define STORE_ARGUMENTS_5 STORE_ARGUMENTS_4, in.args[5] = a5
#define STORE_ARGUMENTS_6 STORE_ARGUMENTS_5, in.args[6] = a6
#define STORE_ARGUMENTS_7 STORE_ARGUMENTS_6, in.args[7] = a7
#define STORE_ARGUMENTS_8 STORE_ARGUMENTS_7, in.args[8] = a8
#define STORE_ARGUMENTS_9 STORE_ARGUMENTS_8, in.args[9] = a9
#define STORE_ARGUMENTS_10 STORE_ARGUMENTS_9, in.args[10] = a10
#define STORE_ARGUMENTS_11 STORE_ARGUMENTS_10, in.args[11] = a11
#define STORE_ARGUMENTS_12 STORE_ARGUMENTS_11, in.args[12] = a12

/* The agent names a stack's MPI call after its wrapper, so the names must stay in the symbol table.
 * A wrapper does not clear its invocation, because that would cost as much as recording a short call. */
#define WRAPPER(name, form, arity)                                                    \
	static int rankrun_##name(PARAMETERS_##arity)                                     \
	{                                                                                 \
		if (IS_FREQUENT(form)) {                                                      \
			const word args[MAX_ARGUMENTS + 1] = {ARGUMENTS_##arity};                 \
			int error;                                                                \
			if (take_fast_path(form, args, &error))                                   \
				return error;                                                         \
		}                                                                             \
		struct invocation in;                                                         \
		in.id = form;                                                                 \
		in.caller = (word)__builtin_return_address(0);                                \
		in.caller_stack = (word)__builtin_dwarf_cfa();                                \
		STORE_ARGUMENTS_##arity;                                                      \
		return IS_FREQUENT(form) && IS_TRANSFER(form) ? transfer(&in) : invoke(&in);  \
	}

#define CALL(name, arity, columns)                     \
	WRAPPER(MPI_##name, OP_##name * FORM_COUNT, arity) \
	WRAPPER(PMPI_##name, OP_##name * FORM_COUNT + FORM_PMPI, arity)
#define CALL_AND_LARGE(name, arity, columns)                            \
	CALL(name, arity, columns)                                          \
	WRAPPER(MPI_##name##_c, OP_##name * FORM_COUNT + FORM_LARGE, arity) \
	WRAPPER(PMPI_##name##_c, OP_##name * FORM_COUNT + FORM_LARGE + FORM_PMPI, arity)
#include "call_list.gen.h"
#undef CALL
#undef CALL_AND_LARGE

/* The wrappers by id. A form that a call does not have is NULL. */
static const function wrappers[OP_COUNT * FORM_COUNT] = {
#define CALL(name, ...) rankrun_MPI_##name, rankrun_PMPI_##name, NULL, NULL,
#define CALL_AND_LARGE(name, ...) \
	rankrun_MPI_##name, rankrun_PMPI_##name, rankrun_MPI_##name##_c, rankrun_PMPI_##name##_c,
#include "call_list.gen.h"
#undef CALL
#undef CALL_AND_LARGE
};
