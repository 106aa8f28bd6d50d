package report

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file merges all ranks' stacks into one tree, for the HTML of a diagnosis.

// A stackNode is a frame that the stacks of some ranks share, along with all frames outside it.
type stackNode struct {
	ranks    idset.Builder
	children map[evidence.Frame]*stackNode
	inner    []evidence.Frame // the frames inside the MPI library, of one rank whose stack ends here
}

func stackTree(d *diagnose.Diagnosis) markup {
	root := &stackNode{}
	for _, h := range d.Evidence.Hosts {
		for _, g := range h.Groups {
			root.add(g)
		}
	}
	if root.children == nil {
		return "<p>No stack was taken.</p>\n"
	}
	return htmlf(`<div id="stacks">%s</div>`+"\n", root.render(d.Culprits))
}

// add merges a group's stack into the tree below n.
func (n *stackNode) add(g evidence.Group) {
	node := n
	for _, frame := range g.Stack {
		if node.children == nil {
			node.children = map[evidence.Frame]*stackNode{}
		}
		if node.children[frame] == nil {
			node.children[frame] = &stackNode{}
		}
		node = node.children[frame]
		node.ranks.AddSet(g.Ranks)
	}
	if node.inner == nil {
		node.inner = g.Inner
	}
}

// render lists the node's children by their lowest ranks, and marks the frames that only culprits are in.
func (n *stackNode) render(culprits idset.Set) markup {
	frames := slices.SortedFunc(maps.Keys(n.children), func(a, b evidence.Frame) int {
		return cmp.Compare(n.children[a].ranks.Set()[0].Lo, n.children[b].ranks.Set()[0].Lo)
	})
	items := each(frames, func(_ int, f evidence.Frame) markup {
		child := n.children[f]
		ranks := child.ranks.Set()
		class := ""
		if ranks.Without(culprits) == nil {
			class = "blamed"
		}
		return htmlf(`<li><code class="%s" title="%s">%s</code> <span class="ranks">%s</span>%s</li>`,
			class, f.File, frameText(f), words.Ranks(ranks), child.render(culprits))
	})
	if len(n.inner) > 0 {
		inner := each(n.inner, func(_ int, f evidence.Frame) markup {
			return htmlf("<li><code>%s</code></li>", frameText(f))
		})
		const format = "<li><details><summary>inside the library, on one rank</summary><ol>%s</ol></details></li>"
		items += htmlf(format, inner)
	}
	if items == "" {
		return ""
	}
	return htmlf("<ul>%s</ul>", items)
}

func frameText(f evidence.Frame) string {
	switch {
	case f.Line > 0:
		return strings.TrimSpace(fmt.Sprintf("%s (%s:%d)", f.Function, path.Base(f.File), f.Line))
	case f.Function != "":
		return f.Function
	case f.Offset != 0:
		return fmt.Sprintf("%s+%#x", f.Module, f.Offset)
	}
	return "in " + f.Module
}
