// Package facts defines what has been found out about a job's hosts and the network between them. Agents gather it
// with package probe, and package check judges it. This package touches no file, network or clock.
//
// A Host's JSON is a file format: fields may be added, but not changed. That is why some JSON names differ from the
// fields' own. Users share saved checks, so the facts must never hold a secret: see Hidden.
package facts
