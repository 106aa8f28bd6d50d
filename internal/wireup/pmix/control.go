package pmix

import "strings"

// This file answers the requests by which a rank leaves MPI, prints text or registers files for removal.

// abort gets no reply. The rank stays until the launcher has recorded the cause and
// ends it, so that no peer fails first for having lost it.
func (s *Session) abort(r *request) {
	if code := r.item(1).number(typeStatus); r.err == nil {
		s.Store.Abort(s.proc, int(code))
	}
}

// finalize closes the session before it replies, so that the rank's next program can connect at once.
func (s *Session) finalize(r *request) {
	if s.Close() {
		s.Store.Finalize(s.proc)
	}
	r.sendStatus(statusOK)
}

// log prints text for the library: Open MPI 5 sends its help messages this way.
func (s *Session) log(r *request) {
	if s.version.atLeast(3) {
		r.item(1).number(typeTime)
	}
	entries := r.infos()
	if r.err != nil {
		return
	}
	result := statusNotSupported
	for _, i := range entries {
		if i.key == "pmix.log.stderr" || i.key == "pmix.log.stdout" {
			s.Log(i.text)
			result = statusOK
		}
	}
	r.sendStatus(result)
}

// jobControl takes requests to remove files when the job ends.
func (s *Session) jobControl(r *request) {
	r.names() // The targets do not matter for a removal.
	directives := r.infos()
	if r.err != nil {
		return
	}
	result := statusNotSupported
	for _, i := range directives {
		switch i.key {
		case "pmix.reg.cleanup", "pmix.reg.cleanupdir":
			for path := range strings.SplitSeq(i.text, ",") {
				s.RemoveAtEnd(path)
			}
			result = statusOK
		case "pmix.clnup.ignore":
			result = statusOK
		}
	}
	r.sendReply(r.newReply(result).item(1).size(0)) // The list of results is empty.
}
