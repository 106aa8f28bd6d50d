/* Makes every form of every call, and checks that the library gets each argument and the caller the result. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stub.h"

#define CALL(name, ...) int MPI_##name(TWELVE), PMPI_##name(TWELVE);
#define CALL_AND_LARGE(name, ...) CALL(name) CALL(name##_c)
#include "call_list.gen.h"
#undef CALL

static const struct form {
	const char *name, *columns;
	int (*function)(TWELVE);
} forms[] = {
#undef CALL_AND_LARGE
#define CALL(name, arity, columns) {"MPI_" #name, columns, MPI_##name}, {"PMPI_" #name, columns, PMPI_##name},
#define CALL_AND_LARGE(name, ...) CALL(name, __VA_ARGS__) CALL(name##_c, __VA_ARGS__)
#include "call_list.gen.h"
};

static int is_among(const char *name, const char *list)
{
	char padded[40];
	snprintf(padded, sizeof padded, " %s ", name);
	return strstr(list, padded) != NULL;
}

/* argument makes up a value that differs from the call's others, with all 64 bits in use where the recorder allows. */
static word argument(const char *name, int position)
{
	static word memory[MAX_ARGUMENTS][8];
	word high = (word)(0xa0 + position) << 56;
	if (is_among(name, " request persistent requests duplicate new_comm new_file freed_comm closed_file status flag"
			   " index outcount indices name "))
		return (word)memset(memory[position], 0, sizeof memory[position]);
	if (is_among(name, " comm "))
		return high | WORLD;
	if (is_among(name, " type root_type "))
		return high | INT_TYPE;
	if (is_among(name, " request_count dest source root "))
		return high | 1;
	return high | (100 + position);
}

static void check(const struct form *form, int result)
{
	char columns[200];
	word a[MAX_ARGUMENTS] = {0};
	int arity = 0;
	strtok(strcpy(columns, form->columns), " ");
	for (const char *name; (name = strtok(NULL, " ")); arity++)
		a[arity] = argument(name, arity);
	stub = (struct stub){.result = result};
	int got = form->function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11]);
	if (got != result || !stub.reached || strcmp(stub.reached, form->name)) {
		printf("%s reached %s and returned %d\n", form->name, stub.reached ? stub.reached : "nothing", got);
		exit(1);
	}
	for (int i = 0; i < arity; i++)
		if (stub.args[i] != a[i]) {
			printf("%s: argument %d is %lx, not %lx\n", form->name, i + 1, stub.args[i], a[i]);
			exit(1);
		}
}

/* check_all calls each form three times, since a repeated call may take a fast path. */
static void check_all(int with_lifecycle, int result)
{
	for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
		char role[20];
		sscanf(forms[i].columns, "%19s", role);
		for (int n = 0; n < 3 && (with_lifecycle || !is_among(role, " init finalize session ")); n++)
			check(&forms[i], result);
	}
}

static const struct form *form_named(const char *name)
{
	const struct form *form = forms;
	while (strcmp(form->name, name))
		form++;
	return form;
}

/* The calls are made before MPI_Init, while they are recorded (also with an error), and after MPI_Finalize. */
int main(int argc, char **argv)
{
	stub_level = argc > 1 && !strcmp(argv[1], "multiple") ? MULTIPLE : 0;
	check_all(0, 0);
	check(form_named("MPI_Init"), 0);
	check_all(0, 0);
	check_all(0, 13);
	check(form_named("MPI_Finalize"), 0);
	check_all(1, 0);
	printf("%zu forms\n", sizeof forms / sizeof *forms);
	return 0;
}
