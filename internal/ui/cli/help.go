package cli

import (
	"fmt"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/ui/cmdline"
)

// This file makes the text of --help from the tables of subcommands and options. The other documents reuse its parts.

const helpWidth = 80

const generalRules = `Each subcommand has a short help with examples, such as rankrun why --help.
Every option takes one dash or two, and --option=value works too.
Everything after a program's name is passed to that program, up to a lone colon.
`

func helpText() string {
	var text strings.Builder
	text.WriteString("Usage:\n")
	for line := range strings.Lines(usage()) {
		text.WriteString("  " + line)
	}
	text.WriteString("\n" + introduction())
	const indent = "        "
	for _, section := range cmdline.Sections() {
		fmt.Fprintf(&text, "\n%s:\n", section.Title)
		for _, o := range section.Options {
			fmt.Fprintf(&text, "  %s\n", heading(o))
			for _, line := range words.Wrap(helpWithVariables(o), helpWidth-1-len(indent)) {
				text.WriteString(indent + line + "\n")
			}
		}
	}
	return text.String()
}

// helpText returns a subcommand's own help, which fits on one screen.
func (d description) helpText() string {
	var text strings.Builder
	fmt.Fprintf(&text, "Usage:\n  rankrun %s\n\n%s\n", d.synopsis, strings.Join(words.Wrap(d.about, helpWidth), "\n"))
	width := 0
	for _, o := range d.options {
		width = max(width, len(o.heading))
	}
	if len(d.options) > 0 {
		text.WriteString("\nOptions:\n")
	}
	for _, o := range d.options {
		for _, line := range words.Wrap(o.help, helpWidth-width-4) {
			fmt.Fprintf(&text, "  %-*s  %s\n", width, o.heading, line)
			o.heading = ""
		}
	}
	text.WriteString("\nExamples:\n")
	for _, example := range d.examples {
		text.WriteString("  rankrun " + example + "\n")
	}
	return text.String() + "\nrankrun --help lists all subcommands and options.\n"
}

// usage returns a line for each subcommand.
func usage() (text string) {
	for _, command := range subcommands() {
		text += "rankrun " + command.describe().synopsis + "\n"
	}
	return text
}

func introduction() string {
	var summaries []string
	for _, command := range subcommands() {
		summaries = append(summaries, command.describe().summary)
	}
	return strings.Join(words.Wrap(strings.Join(summaries, " "), helpWidth), "\n") + "\n" + generalRules
}

// heading returns an option as it is typed, such as "-n, -np N".
func heading(o cmdline.Option) string {
	return strings.TrimSpace(strings.Join(o.Spellings(), ", ") + " " + o.Values)
}

func helpWithVariables(o cmdline.Option) string {
	if len(o.Variables) == 0 {
		return o.Help
	}
	return o.Help + " Variable: " + strings.Join(o.Variables, ", ") + "."
}
