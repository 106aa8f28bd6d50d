// Package launcher talks to the program that has started a rank, in the wire protocol of PMI-1, and reads the settings
// that it has put in the environment.
//
// A rank calls [Connect], [Client.Init] and [Client.Hosts], then exchanges addresses with Put, Barrier and Get, and
// ends with Finalize or Abort. The package touches the inherited socket PMI_FD, the host's name and its list of network
// interfaces. Requests have no timeout, since a barrier may rightly take any time.
package launcher

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// This file holds the PMI-1 client. Each request is a line of name=value fields, and so is each reply.

// A Client is one rank's connection to its launcher. It is safe for concurrent use.
type Client struct {
	Rank, Size int

	mu      sync.Mutex
	socket  *os.File
	replies *bufio.Reader
	kvsName string // the job's key-value space
}

// Connect takes over the socket that the launcher has passed down. If no launcher has started this process, it returns
// nil and no error.
func Connect(getenv func(string) string) (*Client, error) {
	if getenv("PMI_FD") == "" {
		return nil, checkForOtherLauncher(getenv)
	}
	fd, errFD := strconv.Atoi(getenv("PMI_FD"))
	rank, errRank := strconv.Atoi(getenv("PMI_RANK"))
	size, errSize := strconv.Atoi(getenv("PMI_SIZE"))
	if cmp.Or(errFD, errRank, errSize) != nil || rank < 0 || rank >= size || !isSocket(fd) {
		return nil, fmt.Errorf("the launcher's socket, PMI_FD=%s, is not open, or PMI_RANK or PMI_SIZE is wrong; "+
			"a wrapper around the program must pass all three on", getenv("PMI_FD"))
	}
	syscall.CloseOnExec(fd)
	c := &Client{Rank: rank, Size: size, socket: os.NewFile(uintptr(fd), "the launcher's socket")}
	c.replies = bufio.NewReader(c.socket)
	return c, nil
}

func isSocket(fd int) bool {
	var stat syscall.Stat_t
	return syscall.Fstat(fd, &stat) == nil && stat.Mode&syscall.S_IFMT == syscall.S_IFSOCK
}

// checkForOtherLauncher returns an error if a launcher without PMI-1 has started this process as one of several.
// Each of them would otherwise run silently as a job of one rank.
func checkForOtherLauncher(getenv func(string) string) error {
	// This comes before the sizes, since a size of 1 may be that of a Slurm step in which the launcher itself runs.
	if getenv("PMI_PORT") != "" {
		return otherLauncherError("PMI_PORT")
	}
	sizes := []string{
		"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", "FLUX_JOB_SIZE", "MV2_COMM_WORLD_SIZE",
	}
	for _, variable := range sizes {
		if getenv(variable) == "1" {
			return nil
		}
		if getenv(variable) != "" {
			return otherLauncherError(variable)
		}
	}
	for _, variable := range []string{"PMIX_RANK", "PALS_RANKID"} {
		if getenv(variable) != "" {
			return otherLauncherError(variable)
		}
	}
	return nil
}

func otherLauncherError(variable string) error {
	return fmt.Errorf("the launcher that has set %s offers no PMI-1; "+
		"start the program with rankrun, with MPICH's mpiexec, or with srun --mpi=pmi2", variable)
}

// request sends a command, and returns the fields of the reply.
func (c *Client) request(command string) (map[string]string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requestLocked(command)
}

func (c *Client) requestLocked(command string) (map[string]string, error) {
	_, _ = fmt.Fprintf(c.socket, "cmd=%s\n", command) // If this fails, so does the read.
	reply, err := c.replies.ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("the launcher has gone: %w", err)
	}
	fields := map[string]string{"rc": "0"} // A reply without a return code is a success.
	for field := range strings.FieldsSeq(reply) {
		name, value, _ := strings.Cut(field, "=")
		fields[name] = value
	}
	if fields["rc"] != "0" {
		return nil, fmt.Errorf("the launcher answers %q to %s", strings.TrimSpace(reply), strings.Fields(command)[0])
	}
	return fields, nil
}

// Init begins the exchange with the launcher. It must come before any other request.
func (c *Client) Init() error {
	if _, err := c.request("init pmi_version=1 pmi_subversion=1"); err != nil {
		return err
	}
	reply, err := c.request("get_my_kvsname")
	c.kvsName = reply["kvsname"]
	return err
}

// Put publishes a value. Neither the key nor the value may hold a space.
func (c *Client) Put(key, value string) error {
	_, err := c.request(fmt.Sprintf("put kvsname=%s key=%s value=%s", c.kvsName, key, value))
	return err
}

// Get returns a value that a rank has Put before a Barrier.
func (c *Client) Get(key string) (string, error) {
	reply, err := c.request(fmt.Sprintf("get kvsname=%s key=%s", c.kvsName, key))
	return reply["value"], err
}

// Barrier waits for all ranks.
func (c *Client) Barrier() error {
	_, err := c.request("barrier_in")
	return err
}

// Finalize tells the launcher that this rank may exit, and closes the connection. Requests that other goroutines make
// meanwhile fail without being sent, since a launcher takes a request after finalize for an error.
func (c *Client) Finalize() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := c.requestLocked("finalize")
	return cmp.Or(err, c.socket.Close())
}

// Abort asks the launcher to end the job. It gets no reply, and takes no lock, so it works during a Barrier.
func (c *Client) Abort(status int) { _, _ = fmt.Fprintf(c.socket, "cmd=abort exitcode=%d\n", status) }
