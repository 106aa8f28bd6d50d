package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file merges all ranks' stacks into one tree, and lays that out for a terminal and as HTML.

// A stackNode is a frame that the stacks of some ranks share, along with all frames outside it.
type stackNode struct {
	frame    evidence.Frame
	order    int // how many children its parent had before it
	ranks    idset.Builder
	children map[evidence.Frame]*stackNode
	inner    []evidence.Frame // the frames inside the MPI library, of one rank whose stack ends here
}

// mergeStacks returns the root, which has no frame. It takes every thread's stack where the evidence has them.
func mergeStacks(world *evidence.Snapshot) *stackNode {
	root := &stackNode{}
	var failed idset.Set
	for i := 0; world.End != nil && i < len(world.End.Failures); i++ {
		if f := world.End.Failures[i]; f.World == 0 && f.Place.Stack != nil {
			root.add(f.Ranks, f.Place.Stack, nil)
			failed = failed.Union(f.Ranks)
		}
	}
	for _, h := range world.Hosts {
		for _, g := range h.Groups {
			ranks := g.Ranks.Without(failed)
			if ranks == nil {
				continue
			}
			if len(g.Threads) == 0 {
				root.add(ranks, g.Stack, g.Inner)
			}
			for _, stack := range g.Threads {
				root.add(ranks, stack, nil)
			}
		}
	}
	return root
}

// add merges a stack into the tree below n. Past a depth that only endless recursion reaches, it leaves frames out.
func (n *stackNode) add(ranks idset.Set, stack, inner []evidence.Frame) {
	const maxDepth = 1024
	node := n
	for _, frame := range stack[:min(len(stack), maxDepth)] {
		if node.children == nil {
			node.children = map[evidence.Frame]*stackNode{}
		}
		if node.children[frame] == nil {
			node.children[frame] = &stackNode{frame: frame, order: len(node.children)}
		}
		node = node.children[frame]
		node.ranks.AddSet(ranks)
	}
	if node.inner == nil {
		node.inner = inner
	}
}

// sortedChildren goes by their lowest ranks, and then by their order, so that a rank's first thread comes first.
func (n *stackNode) sortedChildren() []*stackNode {
	return slices.SortedFunc(maps.Values(n.children), func(a, b *stackNode) int {
		return cmp.Or(a.ranks.Set()[0].Lo-b.ranks.Set()[0].Lo, a.order-b.order)
	})
}

func (n *stackNode) text() string { return diagnose.FrameText(n.frame) }

// chain returns n and the nodes that follow it without a branch, and with the same ranks.
func (n *stackNode) chain() []*stackNode {
	chain := []*stackNode{n}
	for last := n; len(last.children) == 1; last = chain[len(chain)-1] {
		next := last.sortedChildren()[0]
		if !slices.Equal(next.ranks.Set(), n.ranks.Set()) {
			break
		}
		chain = append(chain, next)
	}
	return chain
}

// StacksText returns the merged stacks for a terminal. It indents only where stacks part.
func StacksText(d *diagnose.Diagnosis) string {
	root := mergeStacks(d.Evidence)
	if root.children == nil {
		return "No stack was taken.\n"
	}
	var text strings.Builder
	text.WriteString("The stacks of all threads, merged. Each function has called the one below it.\n")
	root.writeChildren(&text, "  ")
	for _, world := range d.Evidence.Spawned {
		fmt.Fprintf(&text, "Spawned job %d:\n", world.Number)
		mergeStacks(&world).writeChildren(&text, "  ")
	}
	return text.String()
}

func (n *stackNode) writeChildren(text *strings.Builder, indent string) {
	for _, child := range n.sortedChildren() {
		text.WriteString(indent + words.Ranks(child.ranks.Set()) + ":\n")
		chain := child.chain()
		for i, node := range chain {
			isRepeat := i > 0 && node.frame.Function == "" && node.text() == chain[i-1].text()
			if !isRepeat {
				text.WriteString(indent + "  " + words.Printable(node.text()) + "\n")
			}
		}
		chain[len(chain)-1].writeChildren(text, indent+"    ")
	}
}

func stackTree(d *diagnose.Diagnosis) markup {
	root := mergeStacks(d.Evidence)
	if root.children == nil {
		return "<p>No stack was taken.</p>\n"
	}
	spawned := each(d.Evidence.Spawned, func(_ int, world evidence.Snapshot) markup {
		return htmlf("<h3>Spawned job %d</h3>%s", world.Number, mergeStacks(&world).render(nil))
	})
	return htmlf(`<div id="stacks">%s%s</div>`+"\n", root.render(d.Culprits), spawned)
}

// render lists the node's children. It marks a frame only where culprits' stacks part from the others', and folds the
// frames of the MPI library and of the C library.
func (n *stackNode) render(culprits idset.Set) markup {
	items := each(n.sortedChildren(), func(_ int, child *stackNode) markup {
		ranks := child.ranks.Set()
		class := ""
		if ranks.Without(culprits) == nil && len(n.children) > 1 {
			class = "blamed"
		}
		chain := child.chain()
		var frames []evidence.Frame
		for _, node := range chain {
			frames = append(frames, node.frame)
		}
		return htmlf(`<li><span class="ranks">%s</span>%s%s</li>`,
			words.Ranks(ranks), frameLines(frames, class), chain[len(chain)-1].render(culprits))
	})
	if len(n.inner) > 0 {
		items += htmlf("<li>%s</li>", foldedFrames("inside the library, on one rank", n.inner))
	}
	if items == "" {
		return ""
	}
	return htmlf("<ul>%s</ul>", items)
}

// frameLines gives a class to the first frame that is not folded.
func frameLines(frames []evidence.Frame, class string) (lines markup) {
	isOfProgram := func(f evidence.Frame) bool { return !words.HasPrefix(f.Module, "libc.", "libc-", "libpthread") }
	for len(frames) > 0 {
		if f := frames[0]; isOfProgram(f) {
			lines += htmlf(`<div><code class="%s" title="%s">%s</code></div>`, class, f.File, diagnose.FrameText(f))
			frames, class = frames[1:], ""
			continue
		}
		end := slices.IndexFunc(frames, isOfProgram)
		if end < 0 {
			end = len(frames)
		}
		lines += foldedFrames("in the C library", frames[:end])
		frames = frames[end:]
	}
	return lines
}

func foldedFrames(summary string, frames []evidence.Frame) markup {
	items := each(frames, func(_ int, f evidence.Frame) markup {
		return htmlf("<li><code>%s</code></li>", diagnose.FrameText(f))
	})
	return htmlf("<details><summary>%s</summary><ol>%s</ol></details>", summary, items)
}
