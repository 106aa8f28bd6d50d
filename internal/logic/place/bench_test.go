package place

import (
	"strconv"
	"testing"

	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// BenchmarkLargeJob fills 4,096 hosts of 128 cores. The options are written as for FuzzPlacement.
func BenchmarkLargeJob(b *testing.B) {
	m := withGPUs(b, "package:2 numa:2 l3:2 core:16 pu:2", "0-63 64-127 128-191 192-255")
	hosts := &hostlist.List{}
	indexOf := map[string]int{}
	c := Cluster{Index: func(h hostlist.Host) int { return indexOf[h.Name] }}
	for i := range 4096 {
		name := "n" + strconv.Itoa(i)
		indexOf[name] = i
		c.Hosts = append(c.Hosts, Host{Name: name, Machine: m})
		hosts.Entries = append(hosts.Entries, hostlist.Entry{Host: hostlist.Host{Name: name}})
	}
	for _, options := range []struct{ name, text string }{
		{"even shares", ""},
		{"by node", "mnode"},
		{"by core", "bcore"},
		{"two cores each", "mslot:PE=2"},
		{"GPUs", "g mppr:128:node"},
		{"GPUs by core", "g mppr:1:core"},
		{"LAMA", "Mcsbnh B1c"},
	} {
		b.Run(options.name, func(b *testing.B) {
			r := Request{Apps: []App{{Hosts: hosts}}}
			if err := r.apply(options.text, ""); err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				if _, err := Place(r, c); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
