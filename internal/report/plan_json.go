package report

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file writes a plan or a machine as JSON.

// PlanJSON writes a plan with a line for each rank. A plan may have millions, so the lines are put together by hand
// and streamed. Errors are ignored: w must keep its first one for the caller, as a bufio.Writer does.
func PlanJSON(w io.Writer, plan *place.Plan, hosts []place.Host) {
	quotedNames := make([][]byte, len(hosts))
	addresses := quotedAddresses{}
	line := fmt.Appendf(nil, `{"format":%d,"ranks":[`, jsonFormat)
	rank := 0
	for app, size := range plan.AppSizes {
		for end := rank + size; rank < end; rank++ {
			host, cpus := plan.Hosts[rank], plan.CPUs[rank]
			if quotedNames[host] == nil {
				quotedNames[host], _ = json.Marshal(hosts[host].Name) // a string cannot fail
			}
			isBound := cpus != nil
			if !isBound {
				cpus = hosts[host].Machine.Granted
			}
			line = strconv.AppendInt(append(line, "\n"+`{"rank":`...), int64(rank), 10)
			line = append(append(line, `,"host":`...), quotedNames[host]...)
			line = cpus.Append(append(line, `,"cpus":"`...))
			line = strconv.AppendBool(append(line, `","bound":`...), isBound)
			line = strconv.AppendInt(append(line, `,"app":`...), int64(app), 10)
			if plan.GPUs != nil {
				line = addresses.appendList(append(line, `,"gpus":`...), hosts[host].Machine, plan.GPUs[rank])
			}
			_, _ = w.Write(append(line, '}'))
			line = append(line[:0], ',')
		}
	}
	_, _ = io.WriteString(w, "\n]}\n")
}

// quotedAddresses keeps the addresses of each machine's GPUs, as strings of JSON.
type quotedAddresses map[*topo.Machine][][]byte

func (q quotedAddresses) appendList(line []byte, m *topo.Machine, gpus []int) []byte {
	quoted, isKnown := q[m]
	if !isKnown {
		for _, gpu := range m.GPUs {
			address, _ := json.Marshal(gpu.Address) // a string cannot fail
			quoted = append(quoted, address)
		}
		q[m] = quoted
	}
	line = append(line, '[')
	for i, gpu := range gpus {
		if i > 0 {
			line = append(line, ',')
		}
		line = append(line, quoted[gpu]...)
	}
	return append(line, ']')
}

type gpuJSON struct {
	Address string      `json:"address"`
	Vendor  topo.Vendor `json:"vendor"`
	Model   string      `json:"model"`
	CPUs    idset.Set   `json:"cpus"`
	Granted bool        `json:"granted"`
}

type adapterJSON struct {
	Address string    `json:"address"`
	Name    string    `json:"name"`
	CPUs    idset.Set `json:"cpus"`
	Fabric  bool      `json:"fabric"`
}

// MachineJSON lists the CPUs of each of a machine's objects, and those beside each of its devices.
func MachineJSON(m *topo.Machine) string {
	sets := func(level topo.Level) []string {
		cpus := []string{}
		for _, o := range m.Objects[level] {
			cpus = append(cpus, m.Set(o).String())
		}
		return cpus
	}
	gpus, adapters := []gpuJSON{}, []adapterJSON{}
	for _, g := range m.GPUs {
		gpus = append(gpus, gpuJSON{g.Address, g.Vendor, g.Model, g.Near, g.Granted})
	}
	for _, a := range m.Adapters {
		adapters = append(adapters, adapterJSON{a.Address, a.Name, a.Near, a.IsFabric})
	}
	return jsonLine(struct {
		Format     int           `json:"format"`
		CPUs       string        `json:"cpus"`
		Granted    string        `json:"granted"`
		Efficiency string        `json:"efficiency"`
		Quota      int           `json:"quota"`
		Sockets    []string      `json:"sockets"`
		NUMA       []string      `json:"numa"`
		L3         []string      `json:"l3"`
		L2         []string      `json:"l2"`
		L1         []string      `json:"l1"`
		Cores      []string      `json:"cores"`
		GPUs       []gpuJSON     `json:"gpus"`
		Adapters   []adapterJSON `json:"adapters"`
	}{
		jsonFormat, m.Set(m.Whole()).String(), m.Granted.String(), m.Slow.String(), m.Quota,
		sets(topo.Socket), sets(topo.NUMA), sets(topo.L3), sets(topo.L2), sets(topo.L1), sets(topo.Core),
		gpus, adapters,
	})
}
