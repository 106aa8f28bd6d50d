package scratch

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

func newHost(t *testing.T) Host { return Host{Shm: t.TempDir(), Temp: t.TempDir(), Hostname: "n1"} }

func newID(t *testing.T) string { return AgentID(NewJobID(time.Now(), filepath.Base(t.Name())), 0) }

// create returns a Space with both of its directories.
func create(t *testing.T, h Host, id string) (s *Space, temp string) {
	t.Helper()
	s, err := h.Create(id)
	if err != nil {
		t.Fatal(err)
	}
	if temp, err = s.Temp(); err != nil {
		t.Fatal(err)
	}
	return s, temp
}

func touch(t *testing.T, path string, age time.Duration) string {
	t.Helper()
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(path, time.Time{}, time.Now().Add(-age)); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantExisting(t *testing.T, want bool, paths ...string) {
	t.Helper()
	for _, path := range paths {
		if _, err := os.Lstat(path); (err == nil) != want {
			t.Errorf("%s should exist: %v; got %v", path, want, err)
		}
	}
}

func TestSweepLeavesALiveJobAndRemovesADeadOne(t *testing.T) {
	h, id := newHost(t), newID(t)
	s, temp := create(t, h, id)
	rank := exec.CommandContext(t.Context(), "sh", "-c", "echo started; exec sleep 600")
	rank.Env = append(os.Environ(), Marker+"="+id)
	output, _ := rank.StdoutPipe()
	if err := rank.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := output.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}

	if jobs, err := h.Sweep(); jobs != 0 || err != nil {
		t.Fatalf("swept %d live jobs: %v", jobs, err)
	}
	wantExisting(t, true, s.Shm, temp)

	for _, dir := range s.locks { // This is what the agent's death does.
		dir.Close()
	}
	h.Temp = t.TempDir() // The next job has another TMPDIR.
	if jobs, err := h.Sweep(); jobs != 1 || err != nil {
		t.Fatalf("swept %d dead jobs: %v", jobs, err)
	}
	wantExisting(t, false, s.Shm, temp)
	if err := rank.Wait(); err == nil || rank.ProcessState.Exited() {
		t.Errorf("the dead job's rank was not killed: %v", err)
	}
}

func TestRemoveTakesOnlyTheJobsOwnFiles(t *testing.T) {
	h := newHost(t)
	s, temp := create(t, h, newID(t))
	registered := touch(t, h.Shm+"/registered", 0)
	older := touch(t, h.Shm+"/older", time.Hour)
	usersFile := touch(t, t.TempDir()+"/results", 0)
	segment := touch(t, h.Shm+"/mpich_shm_1", 0)
	for _, path := range []string{registered, older, usersFile} {
		s.RemoveAtEnd(path)
	}
	if err := s.Remove(true); err != nil {
		t.Fatal(err)
	}
	wantExisting(t, false, s.Shm, temp, registered)
	wantExisting(t, true, older, usersFile, segment)
}

func TestAnUnfinishedJobLeavesSegmentsThatAreInUse(t *testing.T) {
	h := newHost(t)
	s, _ := create(t, h, newID(t))
	inUse := touch(t, h.Shm+"/mpich_shm_1", 0)
	file, err := os.Open(inUse)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	older, unrelated := touch(t, h.Shm+"/mpich_shm_2", time.Hour), touch(t, h.Shm+"/database", 0)
	unused := touch(t, h.Shm+"/mpich_shm_3", 0)
	if err := s.Remove(false); err != nil {
		t.Fatal(err)
	}
	wantExisting(t, true, inUse, older, unrelated)
	wantExisting(t, false, unused)
}

func TestWithoutSharedMemoryTheTempDirectoryServes(t *testing.T) {
	h := newHost(t)
	h.Shm += "/absent"
	s, err := h.Create(newID(t))
	if err == nil || filepath.Dir(s.Shm) != h.Temp {
		t.Fatalf("got %s, %v", s.Shm, err)
	}
	if temp, err := s.Temp(); temp != s.Shm || err != nil {
		t.Errorf("got %s, %v", temp, err)
	}
}
