package container

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rankrun/rankrun/internal/launch/agent/rankenv"
)

const recorder = "/dev/shm/job/rankrun-recorder.so"

// adapted returns the environment of a command, with the given variables and configuration of the runtime.
func adapted(t *testing.T, command, variables, configuration string) (*Launch, rankenv.Env) {
	t.Helper()
	root := fstest.MapFS{
		"site/bin/apptainer":                      {},
		"site/etc/apptainer/apptainer.conf":       {Data: []byte(configuration)},
		"site/libexec/apptainer/bin/starter-suid": {},
	}
	env := rankenv.Parse(strings.Fields(
		"PATH=/site/bin LD_PRELOAD=/usr/lib/rankrun-recorder-1.so OWN=1 GIVEN=$a OTHER=1 " + variables))
	l := Find(root, "/site/bin/apptainer", strings.Fields("apptainer exec "+command+" a.sif prog"), "/work", env)
	l.Adapt(Job{Own: []string{"OWN"}, Given: []string{"GIVEN", "PATH"}, Recorder: recorder})
	return l, env
}

func TestVariablesSuitTheOptions(t *testing.T) {
	const in = "APPTAINERENV_"
	for _, c := range []struct{ options, variables, configuration, want string }{
		{"", "", "", "LD_PRELOAD=" + recorder + " " + in + "OWN= APPTAINER_BIND= UCX_MODULES= OMPI_MCA_btl="},
		{"", "LD_PRELOAD=/a.so", "", in + "LD_PRELOAD=${LD_PRELOAD:-/a.so}:" + recorder},
		{"-e", "LD_PRELOAD=/a.so", "", in + "LD_PRELOAD=${LD_PRELOAD:-}:" + recorder},
		{"-e", "SINGULARITYENV_LD_PRELOAD=/a.so", "", in + "LD_PRELOAD=/a.so:" + recorder},
		{"-e", "", "", in + "OWN=${OWN:-1} SINGULARITYENV_GIVEN=\\$a " + in + "OTHER= " + in + "PATH="},
		{"-e --env OWN=2", in + "GIVEN=b", "", in + "OWN= " + in + "GIVEN=b"},
		{"", "SINGULARITY_CLEANENV=1", "", in + "OWN=${OWN:-1}"},
		{"--cleanenv=false", "APPTAINER_CLEANENV=1", "", in + "OWN="},
		{"--compat", "", "", in + "OWN=1 " + in + "GIVEN=$a " + in + "LD_PRELOAD=" + recorder},
		{"-C", "", "", in + "UCX_TLS=${UCX_TLS:-^sm}"},
		{"-c", "SINGULARITY_BIND=/a", "", "APPTAINER_BIND=/a,/dev SINGULARITY_BIND=/a,/dev"},
		{"", "", "mount dev = minimal", "APPTAINER_BIND=/dev"},
		{"-c", "", "user bind control = no", "APPTAINER_BIND= LD_PRELOAD= " + in + "LD_PRELOAD="},
		{"-u", "UCX_MODULES=all", "", "UCX_POSIX_USE_PROC_LINK=n UCX_MODULES=all"},
		{"-p", "", "", "OMPI_MCA_btl=^vader,sm UCX_TLS=^sm"},
		{"-p --sharens", "", "", "OMPI_MCA_btl= UCX_TLS="},
	} {
		_, env := adapted(t, c.options, c.variables, c.configuration)
		for name, want := range rankenv.Parse(strings.Fields(c.want)) {
			if env[name] != want {
				t.Errorf("%+v: %s is %q", c, name, env[name])
			}
		}
	}
}

func TestObstaclesNameAnOption(t *testing.T) {
	for _, c := range []struct{ options, configuration, want string }{
		{"-C", "", ""}, {"-n", "", "--net"}, {"--no-mount tmp,dev", "", "--no-mount"},
		{"-c", "user bind control = no", "--sharens"}, {"-c", "# user bind control = no", ""},
	} {
		l, _ := adapted(t, c.options, "", c.configuration)
		if _, fix := l.Obstacle(); !strings.Contains(fix, c.want) || c.want == "" && fix != "" {
			t.Errorf("%+v: got %q", c, fix)
		}
	}
}

func TestContainersAreFoundInScripts(t *testing.T) {
	root := fstest.MapFS{
		"work/job":     {Data: []byte("#!/bin/sh\nO='--cleanenv'\n/opt/apptainer exec \\\n $O \"$IMAGE\" prog\n")},
		"work/comment": {Data: []byte("#!/bin/sh\n # apptainer exec a.sif prog\nprog\n")},
		"work/remark":  {Data: []byte("#!/bin/sh\nprog # apptainer exec a.sif prog\n")},
		"work/two":     {Data: []byte("#!/bin/sh\napptainer exec a.sif true\nR=apptainer\n$R exec -e a.sif prog\n")},
		"work/binary":  {Data: []byte("\x7fELF apptainer exec a.sif prog")},
		"work/a.sif":   {Data: []byte("#!/usr/bin/env run-singularity\n\x00")},
	}
	for command, want := range map[string]string{
		"/work/job": "clean", "/bin/bash,-x,job": "clean", "/bin/sh,-ec,cd a; singularity run a.sif": "found",
		"/work/a.sif": "found", "/work/comment": "", "/work/binary": "", "/bin/sh": "", "/bin/sh,absent": "",
		"/work/remark": "", "/work/two": "clean", "/bin/env,A=1,./job": "clean", "/bin/env,A=1": "",
	} {
		argv, got := strings.Split(command, ","), ""
		switch l := Find(root, argv[0], argv, "/work", nil); {
		case l == nil:
		case l.cleansEnv():
			got = "clean"
		default:
			got = "found"
		}
		if got != want {
			t.Errorf("%s: got %q", command, got)
		}
	}
}

func TestUserNamespacesOfUnshare(t *testing.T) {
	for command, want := range map[string]bool{
		"unshare -Ur a": true, "/bin/unshare -n --map-root-user a": true, "unshare --mount a -r": false, "a -U": false,
	} {
		if got := MakesUserNamespace(strings.Fields(command)); got != want {
			t.Errorf("%s: got %v", command, got)
		}
	}
}

func TestAScriptsSettingsHoldOnlyInItsContainer(t *testing.T) {
	root := fstest.MapFS{
		"job": {Data: []byte("#!/usr/bin/env bash\nexport UCX_NET_DEVICES=own\n[ $1 ] && apptainer exec -p " +
			"$1 prog\n")},
		"tool": {Data: []byte("#!/usr/bin/python3\n'Run this with singularity exec a.sif tool'\n")},
	}
	env := rankenv.Env{"UCX_NET_DEVICES": "site"}
	if Find(root, "/tool", []string{"tool"}, "/", env) != nil {
		t.Error("the text of a Python script is taken for a command")
	}
	Find(root, "/job", []string{"job"}, "/", env).Adapt(Job{})
	if env["UCX_TLS"] != "" || env["APPTAINERENV_UCX_TLS"] != "^sm" || env["APPTAINERENV_UCX_NET_DEVICES"] != "" {
		t.Errorf("got %v", env)
	}
}

func TestAPreloadOnTheCommandLineIsKept(t *testing.T) {
	env := rankenv.Env{}
	argv := strings.Fields("env LD_PRELOAD=/a.so apptainer exec a.sif prog")
	Find(fstest.MapFS{}, "/bin/env", argv, "/", env).Adapt(Job{Recorder: recorder})
	if got := env["APPTAINERENV_LD_PRELOAD"]; got != "${LD_PRELOAD:-/a.so}:"+recorder {
		t.Errorf("got %q", got)
	}
}
