package generate

import (
	"fmt"
	"strconv"
	"strings"
)

// This file holds the point-to-point patterns.

// A message goes between two members of a communicator.
type message struct {
	comm
	from, to, tag, count int
}

// newMessage picks a number of integers from either side of the libraries' eager limits.
func (b *builder) newMessage(c comm, from, to int) message {
	return message{c, from, to, b.newTag(), pick(b, 0, 1, 1, 100, 3000, 70000)}
}

// sending returns the arguments of the step that sends the message.
func (m message) sending() string {
	return fmt.Sprintf("comm=%d to=%d tag=%d count=%d", m.number, m.rankOf(m.to), m.tag, m.count)
}

// receiving returns the arguments of the step that receives the message.
func (m message) receiving() string {
	return fmt.Sprintf("comm=%d from=%d tag=%d count=%d", m.number, m.rankOf(m.from), m.tag, m.count)
}

func (b *builder) sendMode() string {
	return pick(b, "standard", "standard", "synchronous", "buffered")
}

// wildcard returns an argument for the receive of a message that is the next from its sender, and alone has its tag.
func (b *builder) wildcard() string {
	if b.unreceived > 0 {
		return pick(b, "", " any=source")
	}
	return pick(b, "", "", " any=source", " any=tag")
}

// sometimesDirect returns an argument that makes a call go straight to the library, as those of ctypes and Julia do.
func (b *builder) sometimesDirect() string {
	if b.oneIn(30) {
		return " direct=yes"
	}
	return ""
}

// wait completes requests of a rank, in one of the ways that MPI has.
func (b *builder) wait(rank int, requests ...int) {
	if len(requests) == 0 {
		return
	}
	var numbers []string
	for _, request := range requests {
		numbers = append(numbers, strconv.Itoa(request))
	}
	how := pick(b, "each", "all", "all", "any", "some", "test")
	b.step(rank, "wait how=%s requests=%s", how, strings.Join(numbers, ","))
}

// transfer passes one message with blocking calls.
func (b *builder) transfer(m message) {
	b.mayPause(m.from, usual)
	b.step(m.from, "send %s mode=%s%s", m.sending(), b.sendMode(), b.sometimesDirect())
	b.mayPause(m.to, usual)
	if b.oneIn(3) {
		b.step(m.to, "probe %s how=%s%s", m.receiving(), pick(b, "blocking", "polling", "matched"), b.wildcard())
		return
	}
	b.step(m.to, "recv %s%s%s", m.receiving(), b.wildcard(), b.sometimesDirect())
}

// roundTrip passes a message and its answer.
func (b *builder) roundTrip(c comm) {
	first, second := b.pair(c)
	b.transfer(b.newMessage(c, first, second))
	b.transfer(b.newMessage(c, second, first))
}

// exchange has several messages under way at once, with nonblocking or persistent requests.
func (b *builder) exchange(c comm) {
	persistent := b.oneIn(2)
	send, receive, rounds := "isend", "irecv", 1
	if persistent {
		send, receive, rounds = "send_init", "recv_init", 2
	}
	requests := map[int][]int{}
	for range 2 + b.random.IntN(4) {
		from, to := b.pair(c)
		m := b.newMessage(c, from, to)
		sent, received := b.newNumber(), b.newNumber()
		mode := b.sendMode()
		// Open MPI 4.1 can deliver wrong data when a large buffered send is started again, under its own launcher too.
		if persistent && mode == "buffered" {
			mode = "standard"
		}
		b.step(from, "%s %s mode=%s request=%d", send, m.sending(), mode, sent)
		b.step(to, "%s %s request=%d%s", receive, m.receiving(), received, b.wildcard())
		requests[from] = append(requests[from], sent)
		requests[to] = append(requests[to], received)
	}
	forEachRequest := func(rank int, step string) {
		for _, request := range requests[rank] {
			b.step(rank, "%s request=%d", step, request)
		}
	}
	for _, rank := range c.members {
		for range rounds {
			if persistent {
				b.mayPause(rank, usual)
				forEachRequest(rank, "start")
			}
			b.mayPause(rank, usual)
			b.wait(rank, requests[rank]...)
		}
		if persistent {
			forEachRequest(rank, "request_free")
		}
	}
}

// ring has every member send to the next while it receives from the last.
func (b *builder) ring(c comm) {
	m, order := b.newMessage(c, 0, 0), b.shuffled(c)
	for i, rank := range order {
		m.to = order[(i+1)%len(order)]
		from := order[(i+len(order)-1)%len(order)]
		b.mayPause(rank, usual)
		b.step(rank, "sendrecv %s from=%d%s", m.sending(), c.rankOf(from), b.wildcard())
	}
}

// manager has one member receive from all others in the order of their arrival, and then answer them.
// No worker goes on before its answer, so no later message can match the wildcards.
func (b *builder) manager(c comm) {
	members := b.shuffled(c)
	manager, workers := members[0], members[1:]
	m, wildcards := b.newMessage(c, 0, manager), "source"
	if b.unreceived == 0 && b.oneIn(2) {
		wildcards = "both"
	}
	for _, m.from = range workers {
		b.mayPause(m.from, usual)
		b.step(m.from, "send %s mode=%s", m.sending(), b.sendMode())
		b.step(manager, "recv comm=%d from=unknown tag=%d count=%d any=%s", c.number, m.tag, m.count, wildcards)
	}
	for _, worker := range workers {
		b.transfer(b.newMessage(c, manager, worker))
	}
}

// eitherSender has a rank wait for one of two messages. The sender of the second waits for that rank meanwhile.
func (b *builder) eitherSender(c comm) {
	members := b.shuffled(c)
	receiver, first, second := members[0], members[1], members[len(members)-1]
	early, late := b.newMessage(c, first, receiver), b.newMessage(c, second, receiver)
	earlyRequest, lateRequest := b.newNumber(), b.newNumber()
	b.step(receiver, "irecv %s request=%d", early.receiving(), earlyRequest)
	b.step(receiver, "irecv %s request=%d", late.receiving(), lateRequest)
	b.step(receiver, "wait how=one requests=%d,%d", lateRequest, earlyRequest)
	b.mayPause(first, likely)
	b.step(first, "send %s mode=%s", early.sending(), b.sendMode())
	b.transfer(b.newMessage(c, receiver, second))
	b.step(second, "send %s mode=%s", late.sending(), b.sendMode())
	b.wait(receiver, lateRequest)
}

// cancelledReceive keeps a receive that nothing matches posted during another pattern.
func (b *builder) cancelledReceive(c comm) {
	from, to := b.pair(c)
	request := b.newNumber()
	b.step(to, "irecv %s request=%d%s", b.newMessage(c, from, to).receiving(), request, pick(b, "", " any=source"))
	b.pattern(c)
	b.step(to, "cancel request=%d", request)
}

// earlyWildcard has a wildcard receive matched before another pattern, and completed after it.
func (b *builder) earlyWildcard(c comm) {
	from, to := b.pair(c)
	m, request := b.newMessage(c, from, to), b.newNumber()
	b.step(to, "irecv %s request=%d any=source", m.receiving(), request)
	b.step(from, "send %s mode=synchronous", m.sending())
	b.pattern(c)
	b.wait(to, request)
}

// earlySend has a message sent before another pattern, and received after it.
func (b *builder) earlySend(c comm) {
	from, to := b.pair(c)
	m, request := b.newMessage(c, from, to), b.newNumber()
	b.step(from, "isend %s mode=%s request=%d", m.sending(), b.sendMode(), request)
	b.unreceived++
	b.pattern(c)
	b.unreceived--
	b.step(to, "recv %s", m.receiving())
	b.wait(from, request)
}
