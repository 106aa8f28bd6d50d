package agent

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/inspect/probe"
	"github.com/rankrun/rankrun/internal/launch/agent/container"
	"github.com/rankrun/rankrun/internal/launch/agent/program"
	"github.com/rankrun/rankrun/internal/launch/agent/rankenv"
	"github.com/rankrun/rankrun/internal/launch/tune"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file prepares and examines the apps whose program turns out to need more than the usual, such as a container.

// findContainer returns nil for an MPI program, whose arguments may hold any words.
func findContainer(p *program.Program, env rankenv.Env) *container.Launch {
	c := container.Find(proc.KernelFiles{}, p.Path, p.Argv, p.Dir, env)
	if c == nil || p.Linkage().MPILibrary != "" {
		return nil
	}
	return c
}

// prepareContainer completes the environment of an app that runs in a container. Such an app is not tuned, because the
// libraries' parameter files are in the image.
func (w *worldStart) prepareContainer(index int, c *container.Launch, env rankenv.Env) {
	s, p := w.rankStarter, w.programs[index]
	own := rankenv.ForApp(rankenv.Host{ShmDir: s.space.Shm}, p.Dir, w.launch, jobinfo.App{})
	c.Adapt(container.Job{
		Own:      append(slices.Collect(maps.Keys(own)), "ASAN_OPTIONS"),
		Given:    slices.Collect(maps.Keys(rankenv.Parse(w.launch.Apps[index].Set))),
		Recorder: s.monitor.RecorderForContainers(s.space),
	})
	p.Env = env.List()
	if c.InScript {
		w.adapt(w.launch.Apps[index], p, env)
	}
	w.containers[index] = c
	if trouble, fix := c.Obstacle(); trouble != "" && !c.InScript { // A script may take another branch.
		s.post.notice("%s\n%s", wrapped(trouble+"."), fix)
	}
	switch {
	case c.InScript:
		w.identify(index, facts.Program, p.Path)
	case c.IsImageFile():
		w.identify(index, facts.Image, container.Resolve(p.Dir, c.Image))
	}
}

// examineContainer describes the image of the app at index, and the program and the libraries in it.
func examineContainer(prober probe.Prober, index int, c *container.Launch, p *program.Program,
	env rankenv.Env) []facts.File {
	image := facts.File{App: index, Role: facts.Image, Name: c.Image}
	if c.IsImageFile() {
		image.Path = container.Resolve(p.Dir, c.Image)
	}
	if image.Trouble, image.Fix = c.Obstacle(); image.Trouble != "" {
		return []facts.File{image}
	}
	runtime, err := program.Find(jobinfo.App{Argv: c.Start}, p.Dir, env)
	if err != nil {
		image.Trouble, _, _ = strings.Cut(err.Error(), ";")
		image.Fix = "Load the module that provides it, or give its full path."
		return []facts.File{image}
	}
	return prober.ImageFiles(image, runtime.Path, c.Container, p.Env, p.Dir)
}

// adapt makes the changes to env, and to the program's copy of it, that an app with no container may need.
func (w *worldStart) adapt(app jobinfo.App, p *program.Program, env rankenv.Env) {
	// A rank outside a container cannot reach into one that is inside, either.
	isInContainer := func(other jobinfo.App) bool {
		_, found := jobinfo.FindContainer(other.Argv)
		return found && !slices.Equal(other.Argv, app.Argv)
	}
	if container.MakesUserNamespace(p.Argv) || slices.ContainsFunc(w.launch.Apps, isInContainer) {
		settings := container.UserNamespaceSettings()
		maps.Copy(settings, env)
		maps.Copy(env, settings)
		p.Env = env.List()
	}
	if w.launch.Network.Avoid != nil && w.ucxFileChoosesDevices(app, p, env) {
		delete(env, ucxDevices)
		p.Env = env.List()
	}
}

const ucxDevices = "UCX_NET_DEVICES"

// ucxFileChoosesDevices reports whether the variable by which rankrun keeps UCX off an interface would override a
// choice in one of UCX's own files.
func (w *worldStart) ucxFileChoosesDevices(app jobinfo.App, p *program.Program, env rankenv.Env) bool {
	if _, isUsers := rankenv.Inherited(os.Environ(), p.Dir, app)[ucxDevices]; isUsers {
		return false
	}
	subject := subjectOf(p, maps.Clone(env))
	choice, _ := hung.Within(settingsTimeout, "ucx.conf", func() (string, error) {
		return tune.UCXDevicesChoice(proc.KernelFiles{}, subject), nil
	})
	if choice != "" && w.launch.Verbose {
		w.rankStarter.post.notice("%s is set, so UCX's devices are left alone", choice)
	}
	return choice != ""
}

func wrapped(text string) string {
	const width = 96
	return strings.Join(words.Wrap(text, width), "\n")
}
