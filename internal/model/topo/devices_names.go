package topo

import (
	"cmp"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
)

// This file words the names of devices. They come from files and variables, so each is made one short, printable line.

// Title returns the vendor and the model, as in "NVIDIA Tesla V100". Of an untraced entry it says what that is.
func (g GPU) Title() string {
	model := oneLine(g.Model)
	if !g.IsTraced() || strings.HasPrefix(strings.ToLower(model), strings.ToLower(string(g.Vendor))) {
		return model
	}
	return strings.TrimSpace(string(g.Vendor) + " " + model)
}

// Place returns the Address as it is shown to a user.
func (g GPU) Place() string { return oneLine(g.Address) }

// Title returns the adapter's name, or its address if it has none.
func (a Adapter) Title() string { return cmp.Or(oneLine(a.Name), a.Address) }

func oneLine(text string) string {
	const maxLetters = 60
	if letters := []rune(text); len(letters) > maxLetters {
		text = string(letters[:maxLetters]) + "..."
	}
	return words.Printable(strings.Join(strings.Fields(text), " "))
}
