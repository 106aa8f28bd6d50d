package report

import (
	_ "embed" // for the style sheet
	"fmt"
	"html"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
)

// This file builds HTML safely. html/template is not used, because every start of rankrun would pay to initialize it.

//go:embed page.css
var styleSheet string

// markup is HTML that is safe to write as it is. Only constants, the style sheet and what htmlf returns may be markup.
type markup string

// htmlf is like fmt.Sprintf. Every value but markup and plain numbers is turned into a string and escaped.
func htmlf(format markup, values ...any) markup {
	safe := make([]any, len(values))
	for i, value := range values {
		switch value.(type) {
		case markup, int, int8, int16, int32, int64, uint, uint8, uint16, uint32, uint64, float32, float64:
			safe[i] = value
		default:
			safe[i] = html.EscapeString(words.Printable(fmt.Sprint(value)))
		}
	}
	return markup(fmt.Sprintf(string(format), safe...))
}

// each renders the items, and joins the results.
func each[T any](items []T, render func(int, T) markup) markup {
	var all strings.Builder
	for i, item := range items {
		all.WriteString(string(render(i, item)))
	}
	return markup(all.String())
}

func listItems(items []string) markup {
	return each(items, func(_ int, item string) markup { return htmlf("<li>%s</li>", item) })
}

// bulletSection returns a heading and its items, or nothing if there are no items.
func bulletSection(heading string, items []string) markup {
	if len(items) == 0 {
		return ""
	}
	return htmlf("<h2>%s</h2>\n<ul>%s</ul>\n", heading, listItems(items))
}

// htmlDocument returns a whole document. Its security policy lets it load nothing and run no script.
func htmlDocument(title string, content markup) string {
	return string(htmlf(`<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>%s</title>
<style>%s</style>
<main>
%s</main>
</html>
`, title, markup(styleSheet), content))
}

// clip shortens text to maxLetters, of which the last is then an ellipsis.
func clip(text string, maxLetters int) string {
	if letters := []rune(text); len(letters) > maxLetters {
		return string(letters[:maxLetters-1]) + "…"
	}
	return text
}
