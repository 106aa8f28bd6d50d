package e2e

import (
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// browse returns a command that opens inspect.html in a browser, and prints what that page's script has measured. A
// report forbids scripts of its own, so inspect.html shows the report in a frame.
func browse(t *testing.T) string {
	return need(t, "/usr/bin/chromium") + ` --headless --no-sandbox --disable-gpu \
		--disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' \
		--allow-file-access-from-files --user-data-dir=profile --dump-dom inspect.html 2>/dev/null |
		sed -n 's/^seen: //p'`
}

func TestPageInABrowser(t *testing.T) {
	t.Parallel()
	program := build(t, rig.DebianOpenMPI, "hangs/queued.c")
	const script = "rankrun %s --report r.html -n 5 %s 2>/dev/null; cp %s/inspect.html .; %s"
	here(t).run(script, proving, program, work, browse(t)).ok().prints(
		"The job is deadlocked: ranks 1,3 wait for each other.",
		"5 cells, 2 of culprits, which stand out",
		"3 boxes, apart and inside the graph",
		"4 arrows",
		"stacks end in MPI_Barrier,MPI_Recv",
		"0 dead links",
		"0 files loaded",
		"fits 400 px",
		"fits 1000 px",
	)
}
