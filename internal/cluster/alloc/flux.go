package alloc

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// This file describes Flux. A batch job there is an instance of Flux of its own, with a broker on each host. No
// variable or file lists the hosts, so the instance is asked. Its brokers are numbered, and flux exec names a host by
// that number, which Flux calls a rank.

func flux() *Scheduler {
	return &Scheduler{
		Name:    "Flux",
		Hydra:   "flux",
		PLM:     "flux",
		RAS:     "flux",
		program: "flux",

		variables: variables{
			all:        []string{"FLUX_*"},
			perHost:    []string{"FLUX_URI"},
			allocation: []string{"FLUX_URI", "FLUX_JOB_ID", "FLUX_ENCLOSING_ID"},
		},
		// The enclosing job is the one that the user has submitted. An instance from flux start has no id.
		jobID:         firstValue("FLUX_ENCLOSING_ID", "FLUX_JOB_ID"),
		inJob:         func(env Env) bool { return env("FLUX_URI") != "" },
		hostsVariable: fluxHostsVariable,
		readHosts:     readFlux,

		starters: func(Env) []string { return []string{"flux"} },
		Command: func(flux []string, targets []msg.Target) []string {
			return slices.Concat(flux, []string{"exec", "--rank=" + strconv.Itoa(targets[0].Line), "--dir=/"})
		},
		Environ: func(own []string) []string { // flux exec gives its task all of the caller's variables.
			return slices.DeleteFunc(own, func(entry string) bool {
				return strings.HasPrefix(entry, "HOSTNAME=") || strings.HasPrefix(entry, "HOST=")
			})
		},
		KeyChannel:   KeyFromStdin,
		StartsAtOnce: 64,
		Advice:       "Check that `flux exec hostname` works in the job.",

		isID:        isFluxID,
		listJob:     listFlux,
		runningJobs: runningUnderFlux,
	}
}

// fluxHostsVariable finds no allocation in a task of flux run, whose instance also has the hosts of other jobs. Nor
// does it follow an address that leads to another host.
func fluxHostsVariable(env Env) string {
	if env("FLUX_JOB_ID") != "" || !strings.HasPrefix(env("FLUX_URI"), "local://") {
		return ""
	}
	return "FLUX_URI"
}

func readFlux(env Env, a *Allocation) error {
	a.MoreSlots = func(s place.Shortage) string {
		if s.PerHost > 0 {
			return fmt.Sprintf("flux batch --nodes=%d --nslots=%d", ceilDiv(s.Ranks, s.PerHost), s.Ranks)
		}
		return fmt.Sprintf("flux batch --nslots=%d", s.Ranks)
	}
	instance := command{env: []string{"FLUX_URI=" + env("FLUX_URI")}, timeout: queryTimeout}
	owner, err := instance.run("flux", "getattr", "security.owner")
	if err != nil {
		return fmt.Errorf("cannot ask Flux for the job's hosts: %w", err)
	}
	if strings.TrimSpace(owner) != strconv.Itoa(os.Getuid()) { // This is the instance that runs the whole cluster.
		return errNoAllocation
	}
	resources, err := instance.run("flux", "resource", "R")
	if err == nil {
		err = readResourceSet(resources, a)
	}
	if err != nil {
		return fmt.Errorf("cannot read the job's hosts from flux resource R: %w", err)
	}
	return nil
}

// readResourceSet reads the JSON of Flux's RFC 20. It lists the cores of sets of brokers, and apart from that the
// brokers' hosts, in the order of their numbers. The ids of cores are not the kernel's, so they only count the slots.
func readResourceSet(text string, a *Allocation) error {
	var set struct {
		Execution struct {
			Groups []struct {
				Rank     string
				Children struct{ Core string }
			} `json:"R_lite"`
			Nodelist []string
		}
	}
	if err := json.Unmarshal([]byte(text), &set); err != nil {
		return err
	}
	names, err := hostlist.Expand(strings.Join(set.Execution.Nodelist, ","))
	if err != nil {
		return err
	}
	var brokers []fluxBroker
	for _, group := range set.Execution.Groups {
		numbers, errNumbers := parseFluxIDs(group.Rank)
		cores, errCores := parseFluxIDs(group.Children.Core)
		if err := cmp.Or(errNumbers, errCores); err != nil {
			return err
		}
		if len(brokers)+numbers.Len() > len(names) {
			return errors.New("it has more brokers than hosts")
		}
		for _, span := range numbers {
			for number := span.Lo; number <= span.Hi; number++ {
				brokers = append(brokers, fluxBroker{number, cores})
			}
		}
	}
	if len(brokers) < len(names) {
		return errors.New("it has more hosts than brokers")
	}
	slices.SortFunc(brokers, func(x, y fluxBroker) int { return x.number - y.number })
	return addBrokers(a, names, brokers)
}

type fluxBroker struct {
	number int
	cores  idset.Set
}

// addBrokers counts each core once, because the brokers of a test instance share a host and all claim its cores.
func addBrokers(a *Allocation, names []string, brokers []fluxBroker) error {
	counted := map[string]idset.Set{}
	for i, name := range names {
		fresh := brokers[i].cores.Without(counted[name])
		if fresh.Len() == 0 {
			continue
		}
		n, err := a.add(name, strconv.Itoa(fresh.Len()))
		if err != nil {
			return err
		}
		n.line = brokers[i].number
		counted[name] = counted[name].Union(fresh)
	}
	return nil
}

// parseFluxIDs reads a set such as "0-3,8", which may be empty or stand in brackets.
func parseFluxIDs(text string) (idset.Set, error) {
	if text = strings.Trim(text, "[]"); text == "" {
		return nil, nil
	}
	return idset.Parse(text)
}

// plainFluxID replaces the ƒ with which an id begins by the f that Flux takes too, and prints in some locales.
func plainFluxID(id string) string {
	if rest, ok := strings.CutPrefix(id, "ƒ"); ok {
		return "f" + rest
	}
	return id
}

func isFluxID(text string) bool {
	const base58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
	digits, ok := strings.CutPrefix(plainFluxID(text), "f")
	return ok && digits != "" && strings.Trim(digits, base58) == ""
}

func listFlux(id string) (Listing, error) {
	output, err := query("flux", "jobs", "--no-header", "--format={state} {nodelist}", id)
	return parseFluxListing(id, output, err)
}

// parseFluxListing reads a line such as "RUN node[1-2]". A job that is unknown has not ended, since it may be known to
// another instance.
func parseFluxListing(id, output string, err error) (Listing, error) {
	l := Listing{ID: id}
	state, hosts, _ := strings.Cut(strings.TrimSpace(output), " ")
	switch {
	case err != nil:
	case state == "RUN":
		l.Hosts, err = hostlist.Expand(hosts)
	case !slices.Contains([]string{"NEW", "DEPEND", "PRIORITY", "SCHED", "CLEANUP", "INACTIVE"}, state):
		err = errors.ErrUnsupported
	}
	return l, err
}

func runningUnderFlux() []string {
	return queryLines("flux", "jobs", "--no-header", "--filter=run", "--format={id.f58}")
}
