// Package report lays out machines, plans, jobs, diagnoses, profiles and checks as text, JSON, SVG and HTML. It also
// reads back those that were saved as JSON.
//
// It decides nothing: the sentences come from packages diagnose, timeuse and check. Each file is named for its subject
// and its format. A machine or a plan first becomes a picture, which is then drawn as text or as SVG.
//
// Only write.go touches files, and it has no timeout, so a caller that must not hang has to provide one. Only ListText
// reads the clock.
//
// Names, paths and saved files come from outside, and may hold anything. So all text for a terminal passes through
// words.Printable, all HTML through htmlf, and a saved diagnosis is checked before it is used.
package report
