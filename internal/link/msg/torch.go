package msg

import "github.com/rankrun/rankrun/internal/model/facts"

// This file holds the messages that find where the ranks of a PyTorch job can reach the store, which rank 0 serves.

// OpenStore has rank 0's host reserve the store's port. Until its ranks start, the host answers ReachStore there.
// StoreOpened answers it.
type OpenStore struct {
	QuestionHeader
	Port     int  // the one that the user has asked for, or 0
	HasPeers bool // other hosts have ranks too, so Named is wanted
}

// StoreOpened has that port, or else any free one.
type StoreOpened struct {
	AnswerHeader
	Port    int    // 0 if none could be had
	Trouble string // why it is not the one that was asked for
	Token   string // by which the other hosts know this one
	Named   string // the host's own address that its name resolves to, if any
}

// ReachStore has a host connect to the store's port. StoreReached answers it.
type ReachStore struct {
	QuestionHeader
	Addresses []string // or names
	Port      int
	Token     string
}

// StoreReached has the results.
type StoreReached struct {
	AnswerHeader
	Routes []facts.Route // for each of Addresses
}

// Torch is the part of a Launch that --torch adds.
type Torch struct {
	Address        string
	Port           int
	GlooInterfaces map[int]string // by host; only for those on which gloo is not to choose by itself
}
