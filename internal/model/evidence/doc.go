// Package evidence defines what has been seen of a job's ranks at one moment. It touches no file, network or clock.
//
// In a survey, an agent describes each of its ranks as a Rank, and merges those into one Host. The launcher collects
// the hosts in a Snapshot. That must pass its Check before it is diagnosed, and a saved report holds it whole.
//
// Ranks that are alike are stored once, as a range, so a snapshot of a million ranks stays small. Messages are not
// listed but counted: see Flow. Past the limits in merge.go, evidence is dropped and marked as missing.
//
// A Snapshot's JSON is a file format: fields may be added, but not changed. That is why some JSON names differ from the
// fields' own. Users share reports, so a snapshot must never hold a program's arguments or environment.
package evidence
