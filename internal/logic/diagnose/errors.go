package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file words the errors that --strict has found.

// An Error is one of those. Its place is that of its first call.
type Error struct {
	Kind     evidence.ErrorClass `json:"kind"`
	Ranks    idset.Set           `json:"ranks"` // of all its calls
	Function string              `json:"function,omitempty"`
	File     string              `json:"file,omitempty"`
	Line     int                 `json:"line,omitempty"`
	Module   string              `json:"module,omitempty"`
	Count    uint64              `json:"count"`
	Message  string              `json:"message"` // all of the sentences below

	Headline string   `json:"-"`
	Calls    []string `json:"-"`
	Fix      string   `json:"-"`
}

// Text lays an error out for a message of rankrun's, after the word ERROR.
func (e Error) Text() string {
	lines := words.Wrap(fmt.Sprintf("ERROR (%s): %s", e.Kind, e.Headline), messageWidth-len("rankrun: "))
	for _, call := range e.Calls {
		lines = append(lines, "  "+strings.Join(words.Wrap(call, messageWidth-4), "\n    "))
	}
	return strings.Join(append(lines, words.Wrap(e.Fix, messageWidth)...), "\n")
}

func errorsOf(findings []evidence.Finding) (errors []Error) {
	for _, f := range findings {
		place := f.Sides[0].Location
		e := Error{
			Kind: f.Reason.Class(), Count: f.Count,
			Function: place.Function, File: place.File, Line: place.Line, Module: place.Module,
		}
		e.Headline, e.Fix = explainFinding(f)
		if f.Count > 1 {
			e.Headline += fmt.Sprintf(" This has happened %d times.", f.Count)
		}
		for i, side := range f.Sides {
			e.Ranks = e.Ranks.Union(side.Ranks)
			e.Calls = append(e.Calls, sideText(f, i))
		}
		e.Message = fmt.Sprintf("%s The calls: %s. %s", e.Headline, strings.Join(e.Calls, "; "), e.Fix)
		errors = append(errors, e)
	}
	return errors
}

// explainFinding says what is wrong, and what to do about it.
func explainFinding(f evidence.Finding) (headline, fix string) {
	const sameCalls = "All ranks of a communicator must make the same collective calls in the same order. " +
		"Look for a condition that holds on only some ranks."
	const sameTypes = "Give both the datatype of what the buffer really holds. MPI converts nothing, so the numbers " +
		"that arrive are wrong."
	switch f.Reason {
	case evidence.ReliesOnBuffering:
		return explainBuffering(f)
	case evidence.DifferentCalls:
		if slices.ContainsFunc(f.Sides, func(s evidence.Side) bool { return s.Call == "MPI_Finalize" }) {
			return "Some ranks have made a collective call that others have never made.", sameCalls
		}
		return "Ranks have made different collective calls at the same point.", sameCalls
	case evidence.CollectiveNotMade:
		return "Some ranks have made a collective call that others have never made.", sameCalls
	case evidence.DifferentRoots:
		return "Ranks have named different roots in one collective call.", "All ranks must name the same root."
	case evidence.DifferentOperators:
		return "Ranks have named different operators in one reduction.", "All ranks must name the same operator."
	case evidence.DifferentSizes:
		return "The counts in a collective call do not agree.",
			"Each rank must send exactly as much as is expected of it. In calls such as MPI_Gather, the count for " +
				"receiving is that from one rank, and not the total."
	case evidence.DifferentPairSizes:
		return "In a collective call, what one rank sends differs in size from what its receiver expects.",
			"Each entry in an array of counts must equal the count that the rank at the other end gives."
	case evidence.DifferentTypes, evidence.DifferentPairTypes:
		return "The datatypes in a collective call do not agree.", sameTypes
	case evidence.MessageType:
		return "A message was received with a different datatype from the one that it was sent with.", sameTypes
	case evidence.NeverReceived:
		return "A message was sent, and never received.",
			"Add the receive, or correct the rank, the tag or the communicator of the one that was meant. " +
				"Such a program only works while the message is small."
	default:
		return explainLocalFinding(f)
	}
}

func explainBuffering(f evidence.Finding) (headline, fix string) {
	if call := f.Sides[0].Call; !strings.Contains(strings.ToLower(call), "send") {
		return "The program hangs if a collective call waits for all ranks, which it may. " +
				"At best, it only works while messages are small.",
			"Have all ranks reach " + call + " without needing anything from a rank that is in it already."
	}
	return "The program hangs if a send waits for its receive, which it may. " +
			"At best, it only works while messages are small.",
		"Post the receive first, with MPI_Irecv, or use MPI_Sendrecv. If the program also hangs without --strict, " +
			"check that the ranks and tags of these calls match."
}

// explainLocalFinding is for the errors that concern only one rank.
func explainLocalFinding(f evidence.Finding) (headline, fix string) {
	switch f.Reason {
	case evidence.NeverCompleted:
		return "A request was never completed.",
			"Pass it to MPI_Wait or MPI_Test until it is complete. Until then, the data may not have moved."
	case evidence.Overwritten:
		return "A request was never completed, because the second call has overwritten its variable.",
			"Give each pending request a variable of its own, or wait for one before the next is started."
	case evidence.BufferChanged:
		return "The buffer of a send was changed or freed before the send was complete.",
			"Leave it alone until MPI_Wait has returned, or send a copy. The receiver may get the new contents."
	case evidence.ReceivesOverlap:
		return "A receive was started on memory that another one, which is still pending, writes to as well.",
			"Give each pending receive a buffer of its own, or wait for the earlier one first."
	default:
		noun, release := leakOf(f.Sides[0].Call)
		return noun + " was never freed.", "Call " + release + " for it before MPI_Finalize."
	}
}

// leakOf names what a call makes, and the call that frees that.
func leakOf(call string) (noun, release string) {
	switch name := strings.TrimPrefix(call, "MPI_"); {
	case strings.HasSuffix(name, "_init"):
		return "A persistent request", "MPI_Request_free"
	case strings.HasPrefix(name, "Group_"), strings.HasSuffix(name, "_group") && name != "Comm_create_group":
		return "A group", "MPI_Group_free"
	case strings.HasPrefix(name, "Type_"):
		return "A datatype", "MPI_Type_free"
	case strings.HasPrefix(name, "Op_"):
		return "An operator", "MPI_Op_free"
	case strings.HasPrefix(name, "Win_"):
		return "A window", "MPI_Win_free"
	case strings.HasPrefix(name, "File_"):
		return "A file", "MPI_File_close"
	}
	return "A communicator", "MPI_Comm_free"
}

// sideText returns a phrase such as "rank 0 at /src/halo.c:31, in swap: MPI_Send (8 bytes, to rank 1, tag 7)".
func sideText(f evidence.Finding, index int) string {
	side := f.Sides[index]
	var parts []string
	if side.Bytes >= 0 {
		parts = append(parts, strings.TrimSuffix(words.Bytes(side.Bytes)+" of "+side.Type, " of "))
	}
	if side.Operator != "" {
		parts = append(parts, side.Operator)
	}
	parts = append(parts, peerParts(side)...)
	if (f.Reason == evidence.DifferentPairSizes || f.Reason == evidence.DifferentPairTypes) && len(f.Sides) == 2 {
		parts = append(parts, []string{"as the sender", "as the receiver"}[index])
	}
	place := Group{
		Function: side.Location.Function, File: side.Location.File, Line: side.Location.Line,
		Module: side.Location.Module, Offset: side.Location.Offset,
	}.LocationText()
	return fmt.Sprintf("%s%s %s: %s", words.Ranks(side.Ranks), ofWorld(f.World),
		cmp.Or(place, "at a place that is not known"), withArguments(side.Call, parts))
}

// peerParts names a collective's root, or the other end and the tag of a message. That end is one rank's, and so is
// left out where several ranks have made the call.
func peerParts(side evidence.Side) []string {
	call := strings.ToLower(side.Call)
	isReceive := strings.Contains(call, "recv") || strings.Contains(call, "probe")
	peer := fmt.Sprintf("rank %d", side.Peer)
	if side.Peer == evidence.Any {
		peer = "any rank"
	}
	switch isSend := strings.Contains(call, "send"); {
	case !isSend && !isReceive && side.Peer >= 0:
		return []string{fmt.Sprintf("root %d", side.Peer)}
	case !isSend && !isReceive:
		return nil
	case side.Peer == evidence.Nobody || side.Ranks.Len() > 1 || isSend && isReceive:
		return []string{tagName(side.Tag)}
	case isSend:
		return []string{"to " + peer, tagName(side.Tag)}
	}
	return []string{"from " + peer, tagName(side.Tag)}
}

// explainUnsafe is for a job that has ended with errors, and has not failed by itself.
func (d *Diagnosis) explainUnsafe(end *evidence.End) {
	d.Verdict, d.Cause = Unsafe, ""
	d.Summary = fmt.Sprintf("The program is unsafe: --strict has found %s.", words.Count(len(d.Errors), "error"))
	if slices.ContainsFunc(end.Findings, func(f evidence.Finding) bool { return f.IsFatal }) {
		d.Ending = []string{"rankrun has ended the job, since it could not have gone on rightly."}
	}
	for i, e := range d.Errors {
		if end.Findings[i].World == 0 {
			d.Culprits = d.Culprits.Union(e.Ranks)
		}
	}
}
