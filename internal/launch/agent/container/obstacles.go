package container

// This file words what rankrun cannot get past in a container, and which option would cure it.

// Obstacle says what keeps MPI ranks from working in the container, and how to cure that. Both are empty if nothing
// is known to.
func (l *Launch) Obstacle() (trouble, fix string) {
	const noShm = "ranks cannot share memory, which the MPICH family needs, and no calls are recorded"
	switch {
	case l.has("net") || l.values("netns-path") != nil:
		return "each container has a network of its own, so Open MPI cannot reach rankrun, ranks cannot reach other " +
			"hosts, and no calls are recorded", "Leave out --net, --network and --netns-path."
	case l.lacksDev():
		return "the container has no /dev/shm, so " + noShm, "Leave dev out of --no-mount."
	case !l.seesShm() && !l.sharesNamespaces():
		return "each container has a /dev/shm of its own and this host allows no --bind, so " + noShm,
			"Add --sharens, or leave out --contain and --containall."
	}
	return "", ""
}

// SharingNote returns what to tell the user if this host's ranks, of which there are so many, turn out to use Open MPI
// or UCX. It is "" if they can share memory.
func (l *Launch) SharingNote(ranks int) string {
	if ranks < 2 || !l.hasOwnPids() {
		return ""
	}
	return "each container has process ids of its own, so the MPI library cannot use shared memory.\n" +
		"Unless you have chosen its transports, it uses the network, which is slower.\n" +
		"Add --sharens before the image's name, so that a host's ranks share one container."
}
