package e2e

import (
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// browse returns a command that opens inspect.html, and prints what that has seen. Reports forbid scripts, so it holds one in a frame.
func browse(t *testing.T) string {
	return need(t, "/usr/bin/chromium") + ` --headless --no-sandbox --disable-gpu --disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' \
		--allow-file-access-from-files --user-data-dir=profile --dump-dom inspect.html 2>/dev/null | sed -n 's/^seen: //p'`
}

func TestPageInABrowser(t *testing.T) {
	t.Parallel()
	here(t).run("rankrun %s --report r.html -n 5 %s 2>/dev/null; cp %s/inspect.html .; %s", proving, build(t, rig.DebianOpenMPI, "hangs/queued.c"), work, browse(t)).ok().
		prints("The job is deadlocked: ranks 1,3 wait for each other.", "5 cells, 2 of culprits, which stand out", "3 boxes, apart and inside the graph", "4 arrows",
			"stacks end in MPI_Barrier,MPI_Recv", "0 dead links", "0 files loaded", "fits 400 px", "fits 1000 px")
}
