package core

// This file holds the queue that all requests wait in.

// A queue is a first-in, first-out list of requests. It is linked through Request.next, so it never allocates.
type queue struct{ head, tail *Request }

func (q *queue) push(r *Request) {
	r.next = nil
	if q.head == nil {
		q.head = r
	} else {
		q.tail.next = r
	}
	q.tail = r
}

// remove unlinks r and returns it. previous is the request before it, or nil if r is the first.
func (q *queue) remove(previous, r *Request) *Request {
	if previous == nil {
		q.head = r.next
	} else {
		previous.next = r.next
	}
	if q.tail == r {
		q.tail = previous
	}
	return r
}

// pop removes the first request. The queue must not be empty.
func (q *queue) pop() *Request { return q.remove(nil, q.head) }

// find returns the first request that passes test, or nil, and the request before it, for remove.
func (q *queue) find(test func(*Request) bool) (previous, r *Request) {
	for r = q.head; r != nil && !test(r); r = r.next {
		previous = r
	}
	return previous, r
}
