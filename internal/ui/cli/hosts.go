package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// request says where the programs' ranks may go.
func (c *command) request() (err error) {
	c.settleShell()
	if err := c.settlePolicy(); err != nil {
		return err
	}
	lists := &hostLists{command: c, files: map[hostSource]*hostlist.List{}, here: sync.OnceValue(alloc.NewLocalHost)}
	if lists.allocation, err = c.findAllocation(); err != nil {
		return err
	}
	request := &c.spec.Request
	for i, s := range c.segments {
		if s.perHost > 0 && c.perHost > 0 && s.perHost != c.perHost {
			return errors.New("-N and -ppn give different counts for each host; leave out one of the two")
		}
		app := place.App{Count: s.count, PerHost: cmp.Or(s.perHost, c.segments[0].perHost, c.perHost)}
		chosen, err := lists.of(s, i == 0)
		if err != nil {
			return err
		}
		if app.Hosts, app.Lines = chosen.list, chosen.lines; i < len(c.spec.Programs) {
			app.Threads = openMPThreads(c.spec.Programs[i])
		}
		if alloc.IsDefaultThreads(c.get, app.Threads) {
			app.Threads = 0
		}
		if app.Count == 0 && app.PerHost == 0 && len(c.segments) > 1 {
			app.Count = 1 // the first program must not take every slot
			if s.hostOption != nil || s.hostFile.path != "" && i > 0 {
				app.Count = 0
			}
		}
		request.Apps = append(request.Apps, app)
	}
	return cmp.Or(c.chooseStarter(), request.Check())
}

// openMPThreads returns the threads of a program's outermost parallel regions, or 0.
func openMPThreads(program jobinfo.App) (threads int) {
	for _, entry := range slices.Concat(program.Env, program.Set) {
		if value, ok := strings.CutPrefix(entry, "OMP_NUM_THREADS="); ok {
			outermost, _, _ := strings.Cut(value, ",")
			threads, _ = strconv.Atoi(strings.TrimSpace(outermost))
		}
	}
	return threads
}

// hostLists makes each segment's list. Segments that name the same hosts in the same way get one list, and so share its slots.
type hostLists struct {
	*command
	allocation *hostlist.List
	files      map[hostSource]*hostlist.List
	first      choice
	here       func() *alloc.LocalHost
}

// A choice is a segment's hosts.
type choice struct {
	list  *hostlist.List
	lines []hostlist.Host // as they were written, for mapping by seq
}

func (h *hostLists) of(s *segment, isFirst bool) (c choice, err error) {
	outer := h.segments[0]
	sameOption := len(s.hostOption) > 0 && len(outer.hostOption) > 0 && &s.hostOption[0] == &outer.hostOption[0] // from around an app file
	if !isFirst && (s.hostOption == nil && s.hostFile.path == "" || sameOption && s.hostFile == outer.hostFile) {
		return h.first, nil
	}
	lists, err := h.named(s)
	if err != nil {
		return c, err
	}
	if c, err = h.narrow(lists); err != nil {
		return c, err
	}
	if h.perHost > 0 || h.forkAll || lists[len(lists)-1].Style == hostlist.Hydra {
		c.list.Style = hostlist.Hydra
	}
	if h.spec.Request.NoOversubscribe && c.list.Style == hostlist.Hydra && c.list.Source != "" {
		c.list.Style = hostlist.Option
	}
	for i := 0; h.forkAll && i < len(c.list.Entries); i++ {
		c.list.Entries[i].Host = hostlist.Host{Name: "localhost"}
	}
	if isFirst {
		h.first = c
	}
	return c, nil
}

// named returns the lists that bear on a segment. Each picks from the one before.
func (h *hostLists) named(s *segment) (lists []*hostlist.List, err error) {
	mapping, file := h.spec.Request.Mapping, s.hostFile
	if mapping.Pattern == place.InSequence && mapping.File != "" {
		file = hostSource{mapping.File, hostlist.Option}
	}
	if h.allocation != nil {
		lists = append(lists, h.allocation)
	}
	if file.path != "" {
		list, err := h.file(file)
		if err != nil {
			return nil, err
		}
		lists = append(lists, list)
	}
	if s.hostOption != nil {
		option := &hostlist.List{Source: "--host", Style: s.hostStyle, Entries: s.hostOption}
		if s.hostStyle == hostlist.Hydra {
			option.Source = "-hosts"
		}
		lists = append(lists, option)
	}
	if lists != nil {
		return lists, nil
	}
	list, err := h.unnamed()
	return []*hostlist.List{list}, err
}

// unnamed returns the hosts of a job that has no allocation and no host option.
func (h *hostLists) unnamed() (*hostlist.List, error) {
	switch mapping := h.spec.Request.Mapping; {
	case h.defaultHosts.path != "":
		list, err := h.file(h.defaultHosts)
		if err != nil {
			return nil, fmt.Errorf("%w\nThat is the default host file, from --default-hostfile, HYDRA_HOST_FILE, I_MPI_HYDRA_HOST_FILE or the parameter orte_default_hostfile", err)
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

func (h *hostLists) narrow(lists []*hostlist.List) (c choice, err error) {
	c.list = lists[0]
	for _, entry := range c.list.Entries {
		if _, relative := entry.Relative(); relative {
			return c, fmt.Errorf("%s names %s, which counts the hosts of an allocation, and there is none; write the host's name", c.list.Source, entry.Name)
		}
	}
	for _, picks := range lists[1:] {
		if c.list, err = c.list.Select(picks, h.key); err != nil {
			return c, err
		}
	}
	if h.spec.Request.Mapping.Pattern != place.InSequence {
		return c, nil
	}
	resolved := map[string]hostlist.Host{}
	for _, entry := range c.list.Entries {
		resolved[h.key(entry.Host)] = entry.Host
	}
	for _, entry := range lists[len(lists)-1].Entries {
		host, known := resolved[h.key(entry.Host)]
		if !known {
			return c, fmt.Errorf("mapping by seq takes hosts by name, not as %s", entry.Name)
		}
		c.lines = append(c.lines, host)
	}
	return c, nil
}

// key is the same for two names of one host.
func (h *hostLists) key(host hostlist.Host) string {
	host = h.spec.Allocation.Spelling(host)
	if h.spec.Allocation.IsSelf(host) || h.isDescribed() && h.here().IsCalled(host) || !h.isDescribed() && h.here().Is(host) {
		return "localhost"
	}
	return host.Key()
}

func (h *hostLists) file(source hostSource) (list *hostlist.List, err error) {
	if list = h.files[source]; list == nil {
		list, err = hostlist.ReadFile(source.path, source.style)
		h.files[source] = list
		for i := 0; err == nil && source.style == hostlist.File && i < len(list.Entries); i++ {
			list.Entries[i].Slots = cmp.Or(list.Entries[i].Slots, h.defaultSlots)
		}
	}
	return list, err
}
