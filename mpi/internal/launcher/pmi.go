// Package launcher talks to what has started a rank, in the wire protocol of PMI-1.
package launcher

import (
	"bufio"
	"cmp"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// A Client is one rank's connection. It is safe for concurrent use.
type Client struct {
	Rank, Size int

	mu      sync.Mutex
	socket  *os.File
	answers *bufio.Reader
	space   string
}

// Connect returns nil if no launcher has started this process.
func Connect(getenv func(string) string) (*Client, error) {
	if getenv("PMI_FD") == "" {
		return nil, refuseOthers(getenv)
	}
	fd, errFD := strconv.Atoi(getenv("PMI_FD"))
	rank, errRank := strconv.Atoi(getenv("PMI_RANK"))
	size, errSize := strconv.Atoi(getenv("PMI_SIZE"))
	var stat syscall.Stat_t
	if cmp.Or(errFD, errRank, errSize) != nil || rank < 0 || rank >= size || syscall.Fstat(fd, &stat) != nil || stat.Mode&syscall.S_IFMT != syscall.S_IFSOCK {
		return nil, fmt.Errorf("the launcher's socket, PMI_FD=%s, is not open, or PMI_RANK or PMI_SIZE is wrong; a wrapper around the program must pass all three on", getenv("PMI_FD"))
	}
	syscall.CloseOnExec(fd)
	c := &Client{Rank: rank, Size: size, socket: os.NewFile(uintptr(fd), "the launcher's socket")}
	c.answers = bufio.NewReader(c.socket)
	return c, nil
}

// refuseOthers keeps the ranks of a launcher without PMI-1 from running as so many jobs of one.
func refuseOthers(getenv func(string) string) error {
	if getenv("PMI_PORT") != "" { // a size of 1 may be that of a shell's step around the launcher
		return otherLauncher("PMI_PORT")
	}
	for _, size := range []string{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", "FLUX_JOB_SIZE", "MV2_COMM_WORLD_SIZE"} {
		if getenv(size) == "1" {
			return nil
		}
		if getenv(size) != "" {
			return otherLauncher(size)
		}
	}
	for _, mark := range []string{"PMIX_RANK", "PALS_RANKID"} {
		if getenv(mark) != "" {
			return otherLauncher(mark)
		}
	}
	return nil
}

func otherLauncher(mark string) error {
	return fmt.Errorf("the launcher that has set %s offers no PMI-1; start the program with rankrun, with MPICH's mpiexec, or with srun --mpi=pmi2", mark)
}

// ask returns one field of the answer.
func (c *Client) ask(field, format string, args ...any) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	question := fmt.Sprintf(format, args...)
	_, _ = fmt.Fprintf(c.socket, "cmd=%s\n", question) // the read meets the same error
	answer, err := c.answers.ReadString('\n')
	if err != nil {
		return "", fmt.Errorf("the launcher has gone: %w", err)
	}
	fields := map[string]string{"rc": "0"}
	for word := range strings.FieldsSeq(answer) {
		name, value, _ := strings.Cut(word, "=")
		fields[name] = value
	}
	if fields["rc"] != "0" {
		return "", fmt.Errorf("the launcher answers %q to %s", strings.TrimSpace(answer), strings.Fields(question)[0])
	}
	return fields[field], nil
}

// Init must come first.
func (c *Client) Init() (err error) {
	if _, err = c.ask("", "init pmi_version=1 pmi_subversion=1"); err == nil {
		c.space, err = c.ask("kvsname", "get_my_kvsname")
	}
	return err
}

// Put takes a key and a value with no space in them.
func (c *Client) Put(key, value string) error {
	_, err := c.ask("", "put kvsname=%s key=%s value=%s", c.space, key, value)
	return err
}

// Get returns what a rank has Put before a Barrier.
func (c *Client) Get(key string) (string, error) {
	return c.ask("value", "get kvsname=%s key=%s", c.space, key)
}

// Barrier waits for all ranks.
func (c *Client) Barrier() error {
	_, err := c.ask("", "barrier_in")
	return err
}

// Finalize tells the launcher that this rank may exit.
func (c *Client) Finalize() error {
	_, err := c.ask("", "finalize")
	return cmp.Or(err, c.socket.Close())
}

// Abort asks the launcher to end the job. It gets no answer.
func (c *Client) Abort(status int) { _, _ = fmt.Fprintf(c.socket, "cmd=abort exitcode=%d\n", status) }

// Hosts returns a number for each rank's host. If the launcher does not say, all ranks ask each other.
func (c *Client) Hosts() ([]int32, error) {
	mapping, _ := c.Get("PMI_process_mapping") // then there is none
	if hosts := parseMapping(mapping, c.Size); hosts != nil {
		return hosts, nil
	}
	name, _ := os.Hostname() // ranks that share no memory still find each other
	if err := cmp.Or(c.Put(fmt.Sprint("go-host-", c.Rank), fmt.Sprintf("h%x", name)), c.Barrier()); err != nil {
		return nil, err
	}
	hosts, numbers := make([]int32, c.Size), map[string]int32{}
	for rank := range hosts {
		name, err := c.Get(fmt.Sprint("go-host-", rank))
		if err != nil {
			return nil, err
		}
		if _, known := numbers[name]; !known {
			numbers[name] = int32(len(numbers))
		}
		hosts[rank] = numbers[name]
	}
	return hosts, nil
}

// parseMapping reads (vector,(first host,hosts,ranks on each),...), which repeats until all ranks have a host. It returns nil for anything else.
func parseMapping(text string, size int) (hosts []int32) {
	for _, block := range strings.Split(strings.TrimPrefix(text, "(vector,"), "),") {
		var first, count, each int
		if _, err := fmt.Sscanf(block, "(%d,%d,%d", &first, &count, &each); err != nil || first < 0 || count < 1 || first > math.MaxInt32-count || each < 1 {
			return nil
		}
		for i := 0; i/each < count && len(hosts) < size; i++ {
			hosts = append(hosts, int32(first+i/each))
		}
	}
	for i := 0; len(hosts) < size; i++ {
		hosts = append(hosts, hosts[i])
	}
	return hosts
}
