/* The steps of one rank, and what all kinds of step use. */
#pragma once
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A script numbers its routines, requests, communicators and windows below this. */
enum { MOST = 1024 };

static int own_rank, long_pause;
static MPI_Comm comms[MOST];

/* A Step is one line of a script: "RANK ROUTINE NAME KEY=VALUE...". */
struct Step {
	int routine;
	char name[32], line[256];

	bool named(const char *other) const { return strcmp(name, other) == 0; }

	/* Returns the line from a key's value on, or null. */
	const char *find(const char *key) const
	{
		size_t length = strlen(key);
		for (const char *at = strchr(line, ' '); at; at = strchr(at + 1, ' '))
			if (strncmp(at + 1, key, length) == 0 && at[1 + length] == '=')
				return at + length + 2;
		return nullptr;
	}

	bool is(const char *key, const char *value) const
	{
		const char *found = find(key);
		return found && strcspn(found, " ") == strlen(value) && strncmp(found, value, strlen(value)) == 0;
	}

	int number(const char *key) const
	{
		check(find(key), "an argument is missing");
		return atoi(find(key));
	}

	MPI_Comm comm() const { return comms[number("comm")]; }

	void check(bool ok, const char *complaint) const
	{
		if (ok)
			return;
		fprintf(stderr, "wrong result: %s, at: %s\n", complaint, line);
		_exit(3);
	}
};

static Step steps[MOST];
static int step_count;

static void run(int routine);

static void read_script(const char *path)
{
	FILE *file = fopen(path, "r");
	if (!file) {
		perror(path);
		exit(2);
	}
	for (Step s; fgets(s.line, sizeof s.line, file);) {
		int rank;
		s.line[strcspn(s.line, "\n")] = 0;
		s.check(sscanf(s.line, "%d %d %31s", &rank, &s.routine, s.name) == 3, "the line is not a step");
		s.check(step_count < MOST, "the script is too long");
		if (rank == own_rank)
			steps[step_count++] = s;
	}
	fclose(file);
}

static int rank_in(MPI_Comm comm)
{
	int rank;
	MPI_Comm_rank(comm, &rank);
	return rank;
}

/* Returns a function as the MPI library itself defines it, so that a call passes by whatever is preloaded. */
static void *in_library(const char *name)
{
	Dl_info library;
	dladdr(dlsym(RTLD_DEFAULT, "PMPI_Get_version"), &library);
	return dlsym(dlopen(library.dli_fname, RTLD_NOW), name);
}

/* CALL is the function to call for a step, which may say direct=yes. */
#define CALL(s, function) ((s).find("direct") ? (decltype(&function))in_library(#function) : function)
