package cli

import (
	"os"
	"testing"
)

func TestInfoNamesEachLauncherOnce(t *testing.T) {
	dir := isolate(t)
	writeFile(t, "mpirun", "#!/bin/sh\necho 'mpirun (Open MPI) 4.1.4'; echo Report bugs\n")
	writeFile(t, "mpiexec.hydra", "#!/bin/sh\necho 'HYDRA build details:'; echo '  Version:  4.0.2'\n")
	writeFile(t, "mpiexec.mpich", "#!/bin/sh\nexit 1\n")
	if err := os.Symlink("mpirun", "mpiexec"); err != nil {
		t.Fatal(err)
	}
	expect(t, "the libraries", infoCommand{}.libraries(dir+":.:"+dir), []string{
		"Open MPI 4.1.4 (" + dir + "/mpirun)",
		"MPICH family, Hydra 4.0.2 (" + dir + "/mpiexec.hydra)",
	})
}

func TestInfoNamesSchedulers(t *testing.T) {
	dir := isolate(t)
	writeFile(t, "sbatch", "")
	writeFile(t, "bsub", "")
	t.Setenv("LSB_JOBID", "7")
	expect(t, "the schedulers", infoCommand{}.schedulers(os.Getenv), []string{
		"LSF, in job 7",
		"Slurm is installed (" + dir + "/sbatch), and this is not one of its jobs",
	})
}

func TestInfoShowsOnlySettingsOfMPI(t *testing.T) {
	settings := infoCommand{}.settings([]string{"PATH=/bin", "PASSWORD=x", "OMPI_MCA_btl=tcp", "LD_LIBRARY_PATH=/l"})
	expect(t, "the settings", settings, []string{"LD_LIBRARY_PATH=/l", "OMPI_MCA_btl=tcp"})
}

func TestInfoTakesNoArgument(t *testing.T) {
	isolate(t)
	expectUsageErrors(t, map[string]string{"info x": "takes no argument", "info --json": "takes no argument"})
}
