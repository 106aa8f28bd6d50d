package verdict

import (
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file holds all that the package infers from the spelling of an MPI call's name.

// A callTrait is a property of an MPI call that its evidence.Kind does not show.
type callTrait int

const (
	takesCountPerRank callTrait = iota // if it is a collective; such counts are not on record
	movesNoData
	makesWindow
	opensFile
	accessesWindow
)

// callSpellings lists the names that have each trait. It is never changed.
var callSpellings = []struct {
	trait   callTrait
	matches func(call, text string) bool
	text    string
}{
	{takesCountPerRank, strings.HasSuffix, "v"}, // MPI_Gatherv, MPI_Ialltoallv and the like
	{takesCountPerRank, strings.HasSuffix, "allw"},
	{takesCountPerRank, strings.HasSuffix, "Reduce_scatter"},
	{takesCountPerRank, strings.HasSuffix, "Ireduce_scatter"},

	{movesNoData, strings.HasPrefix, "MPI_Comm_"},
	{movesNoData, strings.HasPrefix, "MPI_Cart_"},
	{movesNoData, strings.HasPrefix, "MPI_Graph_"},
	{movesNoData, strings.HasPrefix, "MPI_Dist_graph_"},
	{movesNoData, strings.HasPrefix, "MPI_Intercomm_"},
	{movesNoData, strings.HasPrefix, "MPI_Barrier"},
	{movesNoData, strings.HasPrefix, "MPI_Ibarrier"},
	{movesNoData, strings.HasPrefix, "MPI_File_open"},
	{movesNoData, strings.HasPrefix, "MPI_File_set_view"},

	{makesWindow, strings.HasPrefix, "MPI_Win_"},
	{accessesWindow, isOneOf, "MPI_Get MPI_Put MPI_Accumulate MPI_Get_accumulate MPI_Fetch_and_op"},
	{accessesWindow, isOneOf, "MPI_Rget MPI_Rput MPI_Raccumulate MPI_Rget_accumulate MPI_Compare_and_swap"},
	{opensFile, isOneOf, "MPI_File_open"},
}

func isOneOf(call, list string) bool { return slices.Contains(strings.Fields(list), call) }

func hasTrait(call string, trait callTrait) bool {
	for _, spelling := range callSpellings {
		if spelling.trait == trait && spelling.matches(call, spelling.text) {
			return true
		}
	}
	return false
}

// comparableCall returns the name by which a collective is compared with the other members'. Libraries let
// collective I/O with an offset, such as MPI_File_write_at_all, match the same without one.
func comparableCall(call string) string { return strings.Replace(call, "_at_all", "_all", 1) }

func hasCountPerRank(op evidence.Op) bool {
	return op.Kind.IsCollective() && hasTrait(op.Call, takesCountPerRank)
}

// hasUnknownSize reports whether a collective may move any amount of data, as far as the record goes.
func hasUnknownSize(op evidence.Op) bool { return op.Bytes < 0 && !hasTrait(op.Call, movesNoData) }

// IsWindow reports whether c stands for a window. It is false for nil.
func (c *Comm) IsWindow() bool { return c != nil && hasTrait(c.MadeBy, makesWindow) }

// IsFile reports whether c stands for a file. It is false for nil.
func (c *Comm) IsFile() bool { return c != nil && hasTrait(c.MadeBy, opensFile) }
