package kvs

import (
	"maps"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// A Coordinator is the job's side of the store.
type Coordinator struct {
	send   func(m msg.Message, hosts ...int)
	hostOf func(jobinfo.Proc) (int, bool)

	fences  gatherings
	context uint64
	names   map[string]jobinfo.PublishedName
	lookups []waitingLookup
}

type waitingLookup struct {
	*msg.Lookup
	deadline time.Time
}

// NewCoordinator returns a Center that reaches agents through send, and finds a rank's host with hostOf.
func NewCoordinator(send func(m msg.Message, hosts ...int), hostOf func(jobinfo.Proc) (int, bool)) *Coordinator {
	return &Coordinator{send: send, hostOf: hostOf, fences: gatherings{}, names: map[string]jobinfo.PublishedName{}}
}

// Handle takes a message from a host. It passes over those that are not wire-up.
func (c *Coordinator) Handle(host int, m msg.Message, now time.Time) {
	switch m := m.(type) {
	case *msg.FenceIn:
		c.gather(host, m)
	case *msg.Fetch:
		if owner, ok := c.hostOf(m.Proc); ok {
			c.send(m, owner)
		} else {
			c.reply(m.Request, msg.NotFound)
		}
	case *msg.Reply:
		c.send(m, m.Request.Host)
	case *msg.Publish:
		c.reply(m.Request, c.publish(m.Names))
		c.AnswerLookups(now)
	case *msg.Lookup:
		c.lookups = append(c.lookups, waitingLookup{m, now.Add(m.Wait)})
		c.AnswerLookups(now)
	case *msg.Unpublish:
		c.reply(m.Request, c.unpublish(m))
	}
}

func (c *Coordinator) reply(call msg.RequestID, result msg.Result) {
	c.send(&msg.Reply{Request: call, Result: result}, call.Host)
}

func (c *Coordinator) gather(host int, in *msg.FenceIn) {
	if all := c.fences.add(host, in, func(group jobinfo.Group) int { return group.Ranks.Len() }); all != nil {
		c.context++
		c.send(&msg.FenceOut{Key: all.Key, Context: c.context, Table: newTable(all.Records)}, slices.Collect(all.Hosts.All())...)
	}
}

func (c *Coordinator) publish(names []jobinfo.PublishedName) msg.Result {
	for _, name := range names {
		if _, exists := c.names[name.Key]; exists {
			return msg.Duplicate
		}
	}
	for _, name := range names {
		c.names[name.Key] = name
	}
	return msg.OK
}

func (c *Coordinator) unpublish(m *msg.Unpublish) msg.Result {
	if len(m.Keys) == 0 {
		maps.DeleteFunc(c.names, func(_ string, name jobinfo.PublishedName) bool { return name.Owner == m.Owner })
	}
	result := msg.OK
	for _, key := range m.Keys {
		if _, exists := c.names[key]; !exists {
			result = msg.NotFound
		}
		delete(c.names, key)
	}
	return result
}

// AnswerLookups answers the lookups whose names are there or whose time is up.
// The owner calls it now and then.
func (c *Coordinator) AnswerLookups(now time.Time) {
	c.lookups = slices.DeleteFunc(c.lookups, func(lookup waitingLookup) bool {
		reply := &msg.Reply{Request: lookup.Request}
		for _, key := range lookup.Keys {
			if name, ok := c.names[key]; ok {
				reply.Names = append(reply.Names, name)
			}
		}
		switch {
		case len(reply.Names) < len(lookup.Keys) && now.Before(lookup.deadline):
			return false
		case len(reply.Names) == 0 && lookup.Wait > 0:
			reply.Result = msg.TimedOut
		case len(reply.Names) == 0:
			reply.Result = msg.NotFound
		}
		for _, name := range reply.Names {
			if name.Once {
				delete(c.names, name.Key)
			}
		}
		c.send(reply, lookup.Request.Host)
		return true
	})
}
