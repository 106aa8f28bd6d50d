package pmix

import (
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// longestLookup is the wait of a lookup that sets no timeout of its own.
const longestLookup = 10 * time.Minute

func statusOf(result msg.Result) status {
	switch result {
	case msg.OK:
		return statusOK
	case msg.Duplicate:
		return statusDuplicate
	case msg.TimedOut:
		return statusTimeout
	case msg.Refused:
		return statusCannotLaunch
	default:
		return statusNotFound
	}
}

func (r *request) answerWith(reply *msg.Reply) { r.answer(statusOf(reply.Result)) }

func (s *Session) publish(r *request) {
	const untilFirstRead = 1
	r.item(1).number(typeUint32) // user id
	infos := r.infos()
	if r.err != nil {
		return
	}
	persistence, _ := find(infos, "pmix.persist")
	var names []jobinfo.PublishedName
	for _, i := range infos {
		if !strings.HasPrefix(i.key, "pmix.") { // those are directives
			names = append(names, jobinfo.PublishedName{Key: i.key, Value: s.seal(i.raw), Owner: s.proc, Once: persistence.number == untilFirstRead})
		}
	}
	s.Store.Publish(&msg.Publish{Names: names}, r.answerWith)
}

func (s *Session) lookup(r *request) {
	r.item(1).number(typeUint32) // user id
	lookup, infos := &msg.Lookup{Keys: r.keys()}, r.infos()
	if r.err != nil {
		return
	}
	if wait, ok := find(infos, "pmix.wait"); ok && (wait.typ != typeBool || wait.isTrue()) {
		lookup.Wait = longestLookup
		if timeout, _ := find(infos, "pmix.timeout"); timeout.number > 0 {
			lookup.Wait = time.Duration(timeout.number) * time.Second
		}
	}
	s.Store.Lookup(lookup, func(reply *msg.Reply) {
		if reply.Result != msg.OK {
			r.answerWith(reply)
			return
		}
		e := r.begin(statusOK).item(1).size(len(reply.Names)).item(len(reply.Names))
		for _, found := range reply.Names {
			if s.unseal(found.Value) == nil {
				r.answer(statusNotFound)
				return
			}
			e.name(s.nameOf(found.Owner)).string(found.Key).raw(s.unseal(found.Value)...)
		}
		r.finish(e)
	})
}

func (s *Session) unpublish(r *request) {
	r.item(1).number(typeUint32) // user id
	if keys := r.keys(); r.err == nil {
		s.Store.Unpublish(&msg.Unpublish{Owner: s.proc, Keys: keys}, r.answerWith)
	}
}
