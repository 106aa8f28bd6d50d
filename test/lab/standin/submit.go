package main

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// This file imitates qsub and bsub: it turns a request for resources into a node file and variables.

const number = `([1-9]\d{0,5})`

// numbers returns the pattern's groups, with 1 for one left out, or nil if text does not match.
func numbers(pattern, text string) (values []int) {
	for i, group := range regexp.MustCompile("^" + pattern + "$").FindStringSubmatch(text) {
		if n, _ := strconv.Atoi(group); i > 0 {
			values = append(values, max(n, 1))
		}
	}
	return values
}

// A part asks for count chunks, each of which takes cpus on a host and has ranks lines. threads is 0 unless
// the request names it.
type part struct{ count, cpus, ranks, threads int }

// allocate deals out each part's chunks in turn from node1 on, so two chunks on one host are apart in the node file.
func (l lab) allocate(parts []part) (lines []line, err error) {
	used := make([]int, l.hosts)
	for _, p := range parts {
		for turn := 0; p.count > 0; turn++ {
			if slices.Min(used)+p.cpus > l.slots || p.ranks > l.slots {
				return nil, fmt.Errorf("the job does not fit on %d hosts of %d slots", l.hosts, l.slots)
			}
			if h := turn % l.hosts; used[h]+p.cpus <= l.slots {
				used[h] += p.cpus
				p.count--
				chunk := line{fmt.Sprint("node", h+1), cmp.Or(p.threads, p.cpus)}
				lines = append(lines, slices.Repeat([]line{chunk}, p.ranks)...)
			}
		}
	}
	return lines, nil
}

func (l lab) resources(lists []string) (parts []part, addressSpace uint64, err error) {
	parts = []part{{1, 1, 1, 0}}
	for item := range strings.FieldsFuncSeq(strings.Join(lists, ","), func(r rune) bool { return r == ',' }) {
		if n := numbers("pvmem="+number+"mb", item); n != nil {
			addressSpace = uint64(n[0]) << 20
		} else if n := numbers("nodes="+number+"(?::ppn="+number+")?", item); n != nil && l.kind == torque {
			parts = []part{{n[0], l.slots, n[1], 0}}
		} else if selected := chunks(item); selected != nil && l.kind == openPBS {
			parts = selected
		} else {
			return nil, 0, fmt.Errorf("illegal resource %q", item)
		}
	}
	return parts, addressSpace, nil
}

func chunks(resource string) (parts []part) {
	list, ok := strings.CutPrefix(resource, "select=")
	for chunk := range strings.SplitSeq(list, "+") {
		n := numbers(number+"(?::ncpus="+number+")?(?::mpiprocs="+number+")?(?::ompthreads="+number+")?", chunk)
		if !ok || n == nil {
			return nil
		}
		if !strings.Contains(chunk, "ompthreads=") {
			n[3] = 0
		}
		parts = append(parts, part{n[0], n[1], n[2], n[3]})
	}
	return parts
}

func qsub(l lab, args []string) error {
	o, script, err := getopt(args, "l:v:o:", false)
	if err != nil || len(script) != 1 || !o.has('o') {
		return cmp.Or(err, errors.New("usage: qsub [-l RESOURCES] [-v A=B,C] -o FILE SCRIPT"))
	}
	parts, addressSpace, err := l.resources(o['l'])
	if err != nil {
		return err
	}
	lines, err := l.allocate(parts)
	if err != nil {
		return err
	}
	j, err := newJob("%d.head", o.last('o'), lines)
	if err != nil {
		return err
	}
	j.Env = append(variables(o['v']), "PBS_JOBID="+j.ID, "PBS_ENVIRONMENT=PBS_BATCH", "PBS_O_WORKDIR="+j.Dir)
	j.Dir = home
	_, j.Select, _ = strings.Cut(strings.Join(o['l'], ","), "select=")
	j.AddressSpace = addressSpace
	j.ScriptEnv = []string{
		"PBS_NODEFILE=" + j.nodeFilePath(), "USER=lab", "PATH=" + root + "/bin:/usr/local/bin:/usr/bin:/bin",
	}
	if l.kind == torque {
		j.Env = append(j.Env,
			fmt.Sprintf("PBS_JOBCOOKIE=%016X%016X", rand.Uint64(), rand.Uint64()),
			fmt.Sprint("PBS_NP=", len(lines)),
			fmt.Sprint("PBS_NUM_NODES=", parts[0].count),
			fmt.Sprint("PBS_NUM_PPN=", parts[0].ranks))
	} else { // Real jobs of OpenPBS have been seen to share one cookie.
		j.Env = append(j.Env, "PBS_JOBCOOKIE=0123456789ABCDEF0123456789ABCDEF")
	}
	return j.submit(script[0])
}

func bsub(l lab, args []string) error {
	o, script, err := getopt(args, "n:R:o:", false)
	n := numbers(number, o.last('n'))
	if err != nil || len(script) != 1 || !o.has('o') || n == nil {
		return cmp.Or(err, errors.New("usage: bsub -n N [-R 'span[ptile=K]'] [-R 'affinity[core(C)]'] -o FILE SCRIPT"))
	}
	tile, cores := l.slots, 0
	for _, item := range strings.Fields(strings.Join(o['R'], " ")) {
		if k := numbers(`span\[ptile=`+number+`\]`, item); k != nil {
			tile = k[0]
		} else if c := numbers(`affinity\[core\(`+number+`\)\]`, item); c != nil {
			cores = c[0]
		} else {
			return fmt.Errorf("bad resource requirement %q", item)
		}
	}
	lines, err := l.allocate([]part{{n[0] / tile, l.slots, tile, 0}, {min(n[0]%tile, 1), l.slots, n[0] % tile, 0}})
	if err != nil {
		return err
	}
	j, err := newJob("%d", o.last('o'), lines)
	if err != nil {
		return err
	}
	counts, affinity := describe(j, cores)
	j.ScriptEnv = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "LSB_") })
	j.Env = []string{
		"LSB_JOBID=" + j.ID,
		"LSB_MCPU_HOSTS=" + counts,
		"LSB_HOSTS=" + strings.Join(j.nodeFile(), " "),
		"LSB_DJOB_HOSTFILE=" + j.nodeFilePath(),
		"LSB_AFFINITY_HOSTFILE=" + j.path("affinity"),
		"LSF_BINDIR=" + root + "/bin",
	}
	if err := os.WriteFile(j.path("affinity"), []byte(affinity), 0o644); err != nil {
		return err
	}
	return j.submit(script[0])
}

// describe returns the text of LSB_MCPU_HOSTS and of LSB_AFFINITY_HOSTFILE.
func describe(j job, cores int) (counts, affinity string) {
	for _, host := range j.hosts() {
		ranks := len(slices.DeleteFunc(j.nodeFile(), func(h string) bool { return h != host }))
		counts += fmt.Sprintf(" %s %d", host, ranks)
		for rank := 0; rank < ranks && cores > 0; rank++ {
			var ids []string
			for i := range min(cores, runtime.NumCPU()) {
				ids = append(ids, strconv.Itoa((rank*cores+i)%runtime.NumCPU()))
			}
			affinity += host + " " + strings.Join(ids, ",") + "\n"
		}
	}
	return counts[1:], affinity
}
