package diagnose

import (
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/logic/verdict"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file holds the words for jobs whose ranks communicate through PyTorch, or through a library like its gloo.

const torchDebugAdvice = "Run it again with TORCH_DISTRIBUTED_DEBUG=DETAIL. PyTorch then compares the ranks' " +
	"collectives, and stops at the first that differs."

const outOfStepAdvice = "The ranks are at one line, but need not be in the same round: one may have skipped a " +
	"collective earlier, or made one more. " + torchDebugAdvice

// isInTorch reports whether a rank waits for others in PyTorch, after the rendezvous.
func isInTorch(r verdict.Rank) bool {
	return r.Activity.MayAwaitRanks() && r.Activity != evidence.InRendezvous &&
		slices.ContainsFunc(r.Stack, func(f evidence.Frame) bool { return strings.HasPrefix(f.Function, "c10d::") })
}

// runsTorch reports whether some of PyTorch's code is on a rank's stack.
func runsTorch(r verdict.Rank) bool {
	return slices.ContainsFunc(r.Stack, func(f evidence.Frame) bool {
		return strings.HasPrefix(f.Module, "libtorch") || strings.Contains(f.File, "-packages/torch/")
	})
}

// isGlooOverrun reports whether gloo has received a message that is longer than its buffer.
func isGlooOverrun(e evidence.ErrorText) bool {
	return strings.Contains(e.Text, "op.preamble.length <= op.nbytes")
}

func glooOverrunAccount() account {
	return account{
		headline: "was aborted by gloo, because the ranks' collectives do not match",
		reason: "It has received more data than it expected. The ranks have passed tensors of different sizes, or " +
			"have called different collectives. The mistake may be another rank's.",
		advice: torchDebugAdvice,
	}
}

// withoutMPIInit drops the words "before MPI_Init" if the ranks communicate by other means, and none has called it.
func withoutMPIInit(w *verdict.World, groups []Group) []Group {
	usesOther := w.Any(func(r verdict.Rank) bool { return r.Activity.MayAwaitRanks() || runsTorch(r) }) ||
		w.End != nil && slices.ContainsFunc(w.End.Failures, func(f evidence.Failure) bool { return f.HasLostPeer })
	if !usesOther || w.Any(func(r verdict.Rank) bool { return r.Stage == evidence.Running || r.IsWaiting() }) {
		return groups
	}
	for i, g := range groups {
		groups[i].Doing = strings.TrimSuffix(g.Doing, ", "+string(evidence.BeforeInit))
	}
	return groups
}
