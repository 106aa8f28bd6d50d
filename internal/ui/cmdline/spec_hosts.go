package cmdline

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// This file works out each program's hosts from the allocation, its host file and its host option.

// A hostChooser makes each segment's list of hosts. Segments that name the same hosts in the same way get the very
// same list, and so share its slots.
type hostChooser struct {
	options    *Options
	note       func(string)
	request    *place.Request
	allocation *alloc.Allocation // may be nil
	allocated  *hostlist.List    // the allocation's hosts; nil if there are none, or the user has turned them down
	localHost  func() *alloc.LocalHost

	files   map[hostFile]*hostlist.List // those that have been read
	adapted map[*hostlist.List]bool     // those that inDialect has seen
	first   chosenHosts                 // of the first segment
}

// chosenHosts is one segment's hosts.
type chosenHosts struct {
	list     *hostlist.List
	sequence []hostlist.Host // for mapping by seq: one for each line, as written
}

func newHostChooser(b *builder, allocated *hostlist.List) *hostChooser {
	return &hostChooser{
		options:    b.options,
		note:       b.note,
		request:    &b.spec.Request,
		allocation: b.spec.Allocation,
		allocated:  allocated,
		localHost:  sync.OnceValue(alloc.NewLocalHost),
		adapted:    map[*hostlist.List]bool{},
		files:      map[hostFile]*hostlist.List{},
	}
}

// hostsOf returns a segment's hosts. It must be called for the first segment first.
func (c *hostChooser) hostsOf(s *segment) (chosenHosts, error) {
	first := c.options.segments[0]
	if s != first && (!s.namesHosts() || inheritSameHosts(s, first)) {
		return c.first, nil
	}
	lists, err := c.listsOf(s)
	if err != nil {
		return chosenHosts{}, err
	}
	chosen, err := c.pick(lists)
	if err != nil {
		return chosenHosts{}, err
	}
	list, allLocal := chosen.list, c.options.remote.allLocal()
	// Hydra's options go round the list again when ranks are left, unless oversubscribing is forbidden.
	if c.options.hosts.perHost > 0 || allLocal || c.options.Dialect.wraps() ||
		lists[len(lists)-1].Style == hostlist.Hydra {
		list.Style = hostlist.Hydra
	}
	if c.request.NoOversubscribe && list.Style == hostlist.Hydra && list.Source != "" {
		list.Style = hostlist.Option
	}
	if allLocal {
		for i := range list.Entries {
			list.Entries[i].Host = hostlist.Host{Name: "localhost"}
		}
	}
	if s == first {
		c.first = chosen
	}
	return chosen, nil
}

// inheritSameHosts reports whether two lines of an app file have their hosts from the options around it. They then
// hold the same slice, and not just equal ones.
func inheritSameHosts(a, b *segment) bool {
	sameOption := len(a.hostOption) > 0 && len(b.hostOption) > 0 && &a.hostOption[0] == &b.hostOption[0]
	return sameOption && a.hostFile == b.hostFile
}

// listsOf returns the lists that bear on a segment, of which each picks from the one before. There is at least one.
func (c *hostChooser) listsOf(s *segment) (lists []*hostlist.List, err error) {
	if c.allocated != nil {
		lists = append(lists, c.allocated)
	}
	file := s.hostFile
	if mapping := c.request.Mapping; mapping.Pattern == place.InSequence && mapping.File != "" {
		file = hostFile{path: mapping.File, style: hostlist.Option}
	}
	if file.path != "" {
		list, err := c.read(file)
		if err != nil {
			return nil, err
		}
		lists = append(lists, c.inDialect(s, list, file.isMachineFile))
	}
	if s.hostOption != nil {
		option := &hostlist.List{Source: "--host", Style: s.hostStyle, Entries: s.hostOption}
		if s.hostStyle == hostlist.Hydra {
			option.Source = "-hosts"
		}
		if !s.isDashH {
			option = c.inDialect(s, option, false)
		}
		lists = append(lists, option)
	}
	if lists != nil {
		return lists, nil
	}
	list, err := c.defaultList()
	if err != nil {
		return nil, err
	}
	return []*hostlist.List{c.options.Dialect.reading(list, c.options.hosts.defaultSlots > 0)}, nil
}

// inDialect returns a list that the user has named, as the job's dialect reads it. Segments that name the same file
// still get the same list.
func (c *hostChooser) inDialect(s *segment, list *hostlist.List, isMachineFile bool) *hostlist.List {
	if c.request.Mapping.Pattern == place.InSequence || c.adapted[list] {
		return list
	}
	if fillsHosts := c.request.Wraps(&hostlist.List{Style: hostlist.Hydra}); fillsHosts {
		if text := c.options.otherReading(s, list, isMachineFile); text != "" {
			c.note(text)
		}
	}
	c.adapted[list] = true
	*list = *c.options.Dialect.reading(list, isMachineFile)
	return list
}

// defaultList returns the hosts of a job that has no allocation and no host option.
func (c *hostChooser) defaultList() (*hostlist.List, error) {
	switch file, mapping := c.options.hosts.defaultFile, c.request.Mapping; {
	case file.path != "":
		list, err := c.read(file)
		if err != nil {
			return nil, fmt.Errorf("%w\nThat is the default host file, from --default-hostfile, HYDRA_HOST_FILE, "+
				"I_MPI_HYDRA_HOST_FILE or the parameter orte_default_hostfile", err)
		}
		return list, nil
	case mapping.Pins != nil:
		list := &hostlist.List{Source: "the rankfile " + mapping.File, Style: hostlist.Option}
		for _, pin := range mapping.Pins {
			if index, relative := pin.Host.Relative(); relative && index == 0 {
				pin.Host = hostlist.Host{Name: "localhost"}
			}
			list.Entries = append(list.Entries, hostlist.Entry{Host: pin.Host})
		}
		return list, nil
	}
	return hostlist.Localhost(), nil
}

// pick lets each list select from the one before.
func (c *hostChooser) pick(lists []*hostlist.List) (chosen chosenHosts, err error) {
	chosen.list = lists[0]
	for _, entry := range lists[0].Entries {
		if _, relative := entry.Relative(); relative {
			return chosen, fmt.Errorf(
				"%s names %s, which counts the hosts of an allocation, and there is none; write the host's name",
				lists[0].Source, entry.Name)
		}
	}
	for _, picks := range lists[1:] {
		if chosen.list, err = chosen.list.Select(picks, c.key); err != nil {
			return chosen, err
		}
	}
	if c.request.Mapping.Pattern == place.InSequence {
		chosen.sequence, err = c.sequence(lists[len(lists)-1], chosen.list)
	}
	return chosen, err
}

// sequence returns a host for each entry of the list as written, under the name that the chosen list has for it.
func (c *hostChooser) sequence(written, chosen *hostlist.List) (hosts []hostlist.Host, err error) {
	byKey := map[string]hostlist.Host{}
	for _, entry := range chosen.Entries {
		byKey[c.key(entry.Host)] = entry.Host
	}
	for _, entry := range written.Entries {
		host, known := byKey[c.key(entry.Host)]
		if !known {
			return nil, fmt.Errorf("mapping by seq takes hosts by name, not as %s", entry.Name)
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}

// key returns a string that is the same for two names of one host.
func (c *hostChooser) key(host hostlist.Host) string {
	host = c.allocation.Spelling(host)
	if c.allocation.IsSelf(host) || c.isLocal(host) {
		return "localhost"
	}
	return host.Key()
}

// isLocal may look the name up, except for hosts that --topology describes.
func (c *hostChooser) isLocal(host hostlist.Host) bool {
	if c.options.Plan.DescribesHosts() {
		return c.localHost().IsCalled(host)
	}
	return c.localHost().Is(host)
}

// read returns the hosts of a file, which it reads only once.
func (c *hostChooser) read(file hostFile) (*hostlist.List, error) {
	if list := c.files[file]; list != nil {
		return list, nil
	}
	list, err := alloc.ReadHostFile(c.options.Process.resolve(file.path), file.style)
	if err != nil {
		return nil, err
	}
	if file.style == hostlist.File {
		for i, entry := range list.Entries {
			list.Entries[i].Slots = cmp.Or(entry.Slots, c.options.hosts.defaultSlots)
		}
	}
	c.files[file] = list
	return list, nil
}

// displayHosts serves --display-allocation.
func (b *builder) displayHosts() {
	for _, list := range b.spec.Lists() {
		text := "the hosts of " + cmp.Or(list.Source, "the job") + ":"
		for _, turn := range list.Turns() {
			slots := words.Count(turn.Slots, "slot")
			if turn.Slots == hostlist.AllCores {
				slots = "a slot for each core"
			}
			text += fmt.Sprintf("\n  %s: %s", turn.Name, slots)
		}
		b.note(text)
	}
}
