package kvs

import (
	"maps"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file holds the launcher's side of the store.

// A Coordinator completes fences, passes fetches between hosts, and keeps published names.
type Coordinator struct {
	send   func(m msg.Message, hosts ...int)
	hostOf func(jobinfo.Proc) (int, bool)

	fences        partialFences
	lastContextID uint64
	names         map[string]jobinfo.PublishedName
	lookups       []waitingLookup // oldest first
}

// A waitingLookup is a lookup whose names have not all been published.
type waitingLookup struct {
	*msg.Lookup
	deadline time.Time
}

// NewCoordinator returns a Coordinator that reaches agents through send, and finds a rank's host with hostOf.
func NewCoordinator(send func(m msg.Message, hosts ...int), hostOf func(jobinfo.Proc) (int, bool)) *Coordinator {
	return &Coordinator{send: send, hostOf: hostOf, fences: partialFences{}, names: map[string]jobinfo.PublishedName{}}
}

// Handle takes a message from a host. It ignores those that are not about wire-up.
func (c *Coordinator) Handle(host int, m msg.Message, now time.Time) {
	switch m := m.(type) {
	case *msg.FenceIn:
		c.addToFence(host, m)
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
		c.lookups = append(c.lookups, waitingLookup{Lookup: m, deadline: now.Add(m.Wait)})
		c.AnswerLookups(now)
	case *msg.Unpublish:
		c.reply(m.Request, c.unpublish(m))
	}
}

func (c *Coordinator) reply(request msg.RequestID, result msg.Result) {
	c.send(&msg.Reply{Request: request, Result: result}, request.Host)
}

// addToFence counts some members in, and releases the fence on all its hosts if they were the last.
func (c *Coordinator) addToFence(host int, in *msg.FenceIn) {
	complete := c.fences.add(host, in, func(group jobinfo.Group) int { return group.Ranks.Len() })
	if complete == nil {
		return
	}
	c.lastContextID++
	out := &msg.FenceOut{Key: complete.Key, Context: c.lastContextID, Table: newTable(complete.Records)}
	c.send(out, slices.Collect(complete.Hosts.All())...)
}

// publish adds all of the names, or none if any exists already.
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

// unpublish removes the names with the given keys, or all of the owner's if no key is given.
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

// AnswerLookups answers the lookups whose names have all been published, and those
// whose deadline has passed, which get the names that exist. The launcher must call it
// regularly, because nothing else notices a deadline.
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
