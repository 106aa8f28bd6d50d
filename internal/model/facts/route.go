package facts

// This file holds the result of one host's attempt to connect to another.

// A Route is how a host has reached an address, or why it has not.
type Route struct {
	Trouble   string
	Interface string // by which the connection has left the host
	IsNamed   bool   // it came from the address that the host's name resolves to
}
