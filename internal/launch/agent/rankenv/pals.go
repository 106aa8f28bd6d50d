package rankenv

import (
	"strconv"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file holds the variables by which the scripts of Cray's sites choose a GPU for a rank.

// ForPALS returns nothing unless the job's command line was written for PALS.
func ForPALS(launch *msg.Launch, assignment jobinfo.Assignment) []string {
	if !launch.Apps[assignment.App].IsForPALS {
		return nil
	}
	localRank, localSize := strconv.Itoa(assignment.LocalRank), strconv.Itoa(len(launch.Ranks))
	return []string{
		"PALS_RANKID=" + strconv.Itoa(assignment.Rank),
		"PALS_LOCAL_RANKID=" + localRank, "PMI_LOCAL_RANK=" + localRank,
		"PALS_LOCAL_SIZE=" + localSize, "PMI_LOCAL_SIZE=" + localSize,
	}
}
