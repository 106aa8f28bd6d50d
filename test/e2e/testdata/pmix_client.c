/*
 * Asks libpmix what MPICH asks of it when it is built for PMIx, in MPICH's order, and prints the answers.
 * With the argument "spawn", the last rank then starts two children as MPICH does.
 */
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(call) must(call, #call)

static pmix_proc_t self, everyone;

static void must(pmix_status_t status, const char *call)
{
	if (status == PMIX_SUCCESS)
		return;
	fprintf(stderr, "rank %u: %s: %s\n", self.rank, call, PMIx_Error_string(status));
	exit(1);
}

static pmix_value_t *get(pmix_proc_t proc, pmix_rank_t rank, const char *key)
{
	pmix_value_t *value;

	proc.rank = rank;
	must(PMIx_Get(&proc, key, NULL, 0, &value), key);
	return value;
}

static void put(const char *key, char *text)
{
	pmix_value_t value = {.type = PMIX_STRING, .data.string = text};

	MUST(PMIx_Put(PMIX_GLOBAL, key, &value));
	MUST(PMIx_Commit());
}

static void fence(pmix_proc_t *members, size_t count)
{
	pmix_info_t collect = {.key = PMIX_COLLECT_DATA, .value = {.type = PMIX_BOOL, .data.flag = true}};

	MUST(PMIx_Fence(members, count, &collect, 1));
}

/* MPICH reads the vector, and if there is none it asks for the hosts and for the ranks of each. */
static void print_layout(unsigned size)
{
	pmix_value_t *vector;
	char *hosts;

	if (PMIx_Get(&everyone, PMIX_ANL_MAP, NULL, 0, &vector) == PMIX_SUCCESS)
		printf("%s\n", vector->data.string);
	MUST(PMIx_Resolve_nodes(self.nspace, &hosts));
	for (char *host = strtok(hosts, ","); host; host = strtok(NULL, ",")) {
		pmix_proc_t *peers;
		size_t count;

		MUST(PMIx_Resolve_peers(host, self.nspace, &peers, &count));
		printf("%s has", host);
		for (size_t i = 0; i < count; i++)
			printf(" %u", peers[i].rank);
		printf("\n");
	}
	/* Open MPI asks for these, also before it has asked anything else about the peer. */
	for (unsigned rank = 0; rank < size; rank++)
		printf("%u is on %s, number %u\n", rank, get(self, rank, PMIX_HOSTNAME)->data.string,
			get(self, rank, PMIX_NODEID)->data.uint32);
}

/* MPICH puts one key after another, with a fence after each. */
static void exchange(unsigned size, const char *key)
{
	char text[64];

	snprintf(text, sizeof text, "%s of %u", key, self.rank);
	put(key, text);
	fence(&everyone, 1);
	for (unsigned rank = 0; rank < size; rank++) {
		snprintf(text, sizeof text, "%s of %u", key, rank);
		if (strcmp(get(self, rank, key)->data.string, text))
			must(PMIX_ERROR, text);
	}
}

static void spawn(char *program)
{
	pmix_app_t app = {.cmd = program, .maxprocs = 2};
	pmix_proc_t members[2] = {self, {.rank = PMIX_RANK_WILDCARD}};

	put("port", "the parent's port");
	MUST(PMIx_Spawn(NULL, 0, &app, 1, members[1].nspace));
	fence(members, 2);
}

static void meet(pmix_proc_t parent)
{
	pmix_proc_t members[2] = {everyone, parent};

	printf("child %u of rank %u has %s\n", self.rank, parent.rank, get(parent, parent.rank, "port")->data.string);
	fence(members, 2);
}

int main(int argc, char **argv)
{
	pmix_value_t *parent, *absent;
	pmix_status_t parent_status;
	unsigned size;

	MUST(PMIx_Init(&self, NULL, 0));
	everyone = self;
	everyone.rank = PMIX_RANK_WILDCARD;
	size = get(self, PMIX_RANK_WILDCARD, PMIX_JOB_SIZE)->data.uint32;
	parent_status = PMIx_Get(&self, PMIX_PARENT_ID, NULL, 0, &parent);
	if (parent_status != PMIX_ERR_NOT_FOUND)
		MUST(parent_status);
	get(self, self.rank, PMIX_APPNUM);
	get(self, PMIX_RANK_WILDCARD, PMIX_UNIV_SIZE);

	/* MPICH does without these two, but they must fail at once. */
	if (PMIx_Get(&self, PMIX_FABRIC_COORDINATES, NULL, 0, &absent) == PMIX_SUCCESS ||
	    PMIx_Get(NULL, "PMI_hwloc_xmlfile", NULL, 0, &absent) == PMIX_SUCCESS)
		must(PMIX_ERROR, "a key that nobody has put");

	if (parent_status != PMIX_SUCCESS && argc == 1 && self.rank == 0)
		print_layout(size);
	exchange(size, "segment");
	exchange(size, "address");
	if (parent_status == PMIX_SUCCESS)
		meet(*parent->data.proc);
	else if (argc > 1 && self.rank == size - 1)
		spawn(argv[0]);
	MUST(PMIx_Finalize(NULL, 0));
	return 0;
}
