package launcher

import (
	"bufio"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// An exchange is the start of a request that the launcher expects, and its reply.
type exchange struct{ request, reply string }

// scriptedClient returns rank 0 of 3, after Init. Its launcher follows a script, and then closes the socket.
func scriptedClient(t *testing.T, script ...exchange) *Client {
	t.Helper()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	script = append([]exchange{
		{"cmd=init pmi_version=1", "cmd=response_to_init rc=0"},
		{"cmd=get_my_kvsname", "cmd=my_kvsname kvsname=job"},
	}, script...)
	done := make(chan struct{})
	go func() {
		defer close(done)
		socket := os.NewFile(uintptr(fds[1]), "launcher")
		defer socket.Close()
		requests := bufio.NewReader(socket)
		for _, e := range script {
			if got, _ := requests.ReadString('\n'); !strings.HasPrefix(got, e.request) {
				t.Errorf("got the request %q, want %q", got, e.request)
				return
			}
			_, _ = fmt.Fprintln(socket, e.reply)
		}
	}()
	client, err := Connect(environment{"PMI_FD": strconv.Itoa(fds[0]), "PMI_RANK": "0", "PMI_SIZE": "3"}.get)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		client.socket.Close()
		<-done
	})
	if err := client.Init(); err != nil {
		t.Fatal(err)
	}
	return client
}

func TestHostsComeFromTheMapping(t *testing.T) {
	client := scriptedClient(t,
		exchange{"cmd=get kvsname=job key=PMI_process_mapping", "cmd=get_result rc=0 value=(vector,(0,2,2))"},
		exchange{"cmd=finalize", "cmd=finalize_ack"})
	if hosts, err := client.Hosts(); !slices.Equal(hosts, []int32{0, 0, 1}) {
		t.Errorf("got %v, %v", hosts, err)
	}
	if err := client.Finalize(); err != nil {
		t.Error(err)
	}
}

func TestWithoutAMappingRanksExchangeHostNames(t *testing.T) {
	client := scriptedClient(t,
		exchange{"cmd=get kvsname=job key=PMI_process_mapping", "cmd=get_result rc=-1"},
		exchange{"cmd=put kvsname=job key=go-host-0 value=h", "cmd=put_result rc=0"},
		exchange{"cmd=barrier_in", "cmd=barrier_out"},
		exchange{"cmd=get kvsname=job key=go-host-0", "cmd=get_result rc=0 value=h61"},
		exchange{"cmd=get kvsname=job key=go-host-1", "cmd=get_result rc=0 value=h62"},
		exchange{"cmd=get kvsname=job key=go-host-2", "cmd=get_result rc=0 value=h61"})
	if hosts, err := client.Hosts(); !slices.Equal(hosts, []int32{0, 1, 0}) {
		t.Errorf("got %v, %v", hosts, err)
	}
}

func TestFailedRequests(t *testing.T) {
	client := scriptedClient(t, exchange{"cmd=put", "cmd=put_result rc=1"})
	if err := client.Put("k", "v"); !strings.Contains(fmt.Sprint(err), `answers "cmd=put_result rc=1" to put`) {
		t.Errorf("a refusal gave %v", err)
	}
	if err := client.Barrier(); !strings.Contains(fmt.Sprint(err), "the launcher has gone") {
		t.Errorf("a closed socket gave %v", err)
	}
}

func TestConnectWithoutPMI(t *testing.T) {
	for _, c := range []struct {
		env  environment
		want string
	}{
		{environment{}, "<nil>"},
		{environment{"SLURM_STEP_NUM_TASKS": "1", "PMIX_RANK": "0"}, "<nil>"},
		{environment{"OMPI_COMM_WORLD_SIZE": "2"}, "has set OMPI_COMM_WORLD_SIZE"},
		{environment{"SLURM_STEP_NUM_TASKS": "1", "PMI_PORT": "set"}, "has set PMI_PORT"},
		{environment{"PMIX_RANK": "0"}, "has set PMIX_RANK"},
		{environment{"PMI_FD": "-1", "PMI_RANK": "0", "PMI_SIZE": "1"}, "PMI_FD=-1, is not open"},
	} {
		if client, err := Connect(c.env.get); client != nil || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%v gave %v, %v; want %s", c.env, client, err, c.want)
		}
	}
}

// A link is set up in the background, so its Get may wait for its turn while the rank finalizes.
func TestNoRequestFollowsFinalize(t *testing.T) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	client, err := Connect(environment{"PMI_FD": strconv.Itoa(fds[0]), "PMI_RANK": "0", "PMI_SIZE": "1"}.get)
	if err != nil {
		t.Fatal(err)
	}
	socket := os.NewFile(uintptr(fds[1]), "launcher")
	defer socket.Close()
	for range 8 {
		go func() {
			for err := error(nil); err == nil; {
				_, err = client.Get("key")
			}
		}()
	}
	time.AfterFunc(50*time.Millisecond, func() { _ = client.Finalize() })
	hasFinalized := false
	for requests := bufio.NewScanner(socket); requests.Scan(); {
		if hasFinalized {
			t.Fatalf("got %q after finalize", requests.Text())
		}
		hasFinalized = requests.Text() == "cmd=finalize"
		time.Sleep(2 * time.Millisecond) // A mutex that has long been waited for goes straight to the next in line.
		_, _ = fmt.Fprintln(socket, "cmd=result")
	}
}
