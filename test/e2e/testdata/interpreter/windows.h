/* One-sided steps. A rank's window holds one integer, which follows from its rank. */
#pragma once
#include "script.h"

static struct Window {
	MPI_Win handle;
	int wanted, got;
} windows[MOST];

static Window &window_of(const Step &s) { return windows[s.number("window")]; }

static int cell_of(int rank) { return 700 + rank; }

// begin_epoch calls MPI_Win_post or MPI_Win_start for one peer.
static void begin_epoch(const Step &s, int (*begin)(MPI_Group, int, MPI_Win))
{
	MPI_Group all, one;
	int peer = s.number("peer");
	MPI_Win_get_group(window_of(s).handle, &all);
	MPI_Group_incl(all, 1, &peer, &one);
	begin(one, 0, window_of(s).handle);
	MPI_Group_free(&one);
	MPI_Group_free(&all);
}

static void win_allocate(const Step &s)
{
	int *cell, rank = rank_in(s.comm());
	MPI_Win &window = window_of(s).handle;
	MPI_Win_allocate(64, sizeof *cell, MPI_INFO_NULL, s.comm(), &cell, &window);
	MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
	*cell = cell_of(rank);
	MPI_Win_unlock(rank, window);
	MPI_Barrier(s.comm());
}

static void get(const Step &s)
{
	Window &window = window_of(s);
	window.wanted = cell_of(s.number("peer"));
	MPI_Get(&window.got, 1, MPI_INT, s.number("peer"), 0, 1, MPI_INT, window.handle);
}

static void win_fence(const Step &s) { MPI_Win_fence(0, window_of(s).handle); }
static void win_post(const Step &s) { begin_epoch(s, MPI_Win_post); }
static void win_start(const Step &s) { begin_epoch(s, MPI_Win_start); }
static void win_complete(const Step &s) { MPI_Win_complete(window_of(s).handle); }
static void win_wait(const Step &s) { MPI_Win_wait(window_of(s).handle); }
static void win_lock(const Step &s) { MPI_Win_lock(MPI_LOCK_EXCLUSIVE, s.number("peer"), 0, window_of(s).handle); }
static void win_unlock(const Step &s) { MPI_Win_unlock(s.number("peer"), window_of(s).handle); }

static void win_free(const Step &s)
{
	MPI_Win_free(&window_of(s).handle);
	s.check(window_of(s).got == window_of(s).wanted, "the data differ");
}
