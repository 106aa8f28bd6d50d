package agent

import (
	"github.com/rankrun/rankrun/internal/inspect/probe"
	"github.com/rankrun/rankrun/internal/launch/agent/program"
	"github.com/rankrun/rankrun/internal/launch/agent/rankenv"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file holds the agent's part in --torch.

// openStore reserves the port that was asked for, or else any.
func (a *answerer) openStore(q *msg.OpenStore) *msg.StoreOpened {
	opened := &msg.StoreOpened{}
	for _, wanted := range []int{q.Port, 0} {
		port, token, err := a.storePort.Open(wanted)
		if err == nil {
			opened.Port, opened.Token = port, token
			break
		}
		opened.Trouble = err.Error()
	}
	if q.HasPeers {
		opened.Named = probe.NamedAddress(a.hostname)
	}
	return opened
}

// findProgram returns an app's program. Under --torch it also works out the app's variables, and takes those that they
// replace out of env.
func (w *worldStart) findProgram(index int, dir string, env rankenv.Env) (*program.Program, error) {
	app := w.launch.Apps[index]
	if w.launch.Torch == nil {
		return program.Find(app, dir, env)
	}
	w.rankStarter.storePort.HandOver()
	w.torch[index] = rankenv.ForTorch(env, w.launch, w.rankStarter.secret)
	p, err := program.FindForTorch(app, dir, env)
	if err == nil && p.HasOldTorch() {
		w.torch[index].UseOldNames()
	}
	return p, err
}
