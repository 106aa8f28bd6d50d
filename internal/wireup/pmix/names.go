package pmix

import (
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file publishes, looks up and unpublishes names, as MPI_Publish_name and spawning need.

// defaultLookupTimeout applies to a lookup that asks to wait, and sets no timeout of its own.
const defaultLookupTimeout = 10 * time.Minute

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

func (r *request) sendResult(reply *msg.Reply) { r.sendStatus(statusOf(reply.Result)) }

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
		if strings.HasPrefix(i.key, "pmix.") { // Such a key is a directive, and not a name to publish.
			continue
		}
		names = append(names, jobinfo.PublishedName{
			Key:   i.key,
			Value: s.tagEncoding(i.raw),
			Owner: s.proc,
			Once:  persistence.number == untilFirstRead,
		})
	}
	s.Store.Publish(&msg.Publish{Names: names}, r.sendResult)
}

func (s *Session) lookup(r *request) {
	r.item(1).number(typeUint32) // user id
	lookup := &msg.Lookup{Keys: r.keys()}
	infos := r.infos()
	if r.err != nil {
		return
	}
	// "pmix.wait" is a flag, or the number of names to wait for. Any number is taken to mean all.
	if wait, ok := find(infos, "pmix.wait"); ok && (wait.typ != typeBool || wait.isTrue()) {
		lookup.Wait = defaultLookupTimeout
		if timeout, _ := find(infos, "pmix.timeout"); timeout.number > 0 {
			lookup.Wait = time.Duration(timeout.number) * time.Second
		}
	}
	s.Store.Lookup(lookup, func(reply *msg.Reply) {
		if reply.Result != msg.OK {
			r.sendResult(reply)
			return
		}
		e := r.newReply(statusOK).item(1).size(len(reply.Names)).item(len(reply.Names))
		for _, found := range reply.Names {
			value := s.readable(found.Value)
			if value == nil {
				r.sendStatus(statusNotFound)
				return
			}
			e.name(s.nameOf(found.Owner)).string(found.Key).raw(value...)
		}
		r.sendReply(e)
	})
}

func (s *Session) unpublish(r *request) {
	r.item(1).number(typeUint32) // user id
	if keys := r.keys(); r.err == nil {
		s.Store.Unpublish(&msg.Unpublish{Owner: s.proc, Keys: keys}, r.sendResult)
	}
}
