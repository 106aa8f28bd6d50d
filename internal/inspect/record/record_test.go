package record

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unsafe"
)

func TestGoMirrorsThePage(t *testing.T) {
	text := "#include <stddef.h>\n#include <stdint.h>\n#include \"c/page.h\"\n"
	for expression, want := range map[string]uintptr{
		"sizeof(struct page)": unsafe.Sizeof(layout{}), "PAGE_FORMAT": pageFormat,
		"offsetof(struct page, threads)": unsafe.Offsetof(layout{}.threads), "offsetof(struct page, comms)": unsafe.Offsetof(layout{}.comms),
		"offsetof(struct page, posts)": unsafe.Offsetof(layout{}.posts), "offsetof(struct page, channels)": unsafe.Offsetof(layout{}.channels),
		"offsetof(struct header, library)": unsafe.Offsetof(header{}.library), "offsetof(struct thread, calls)": unsafe.Offsetof(thread{}.calls),
		"offsetof(struct header, final_caller)": unsafe.Offsetof(header{}.finalCaller), "BY_BYPASS": uintptr(ByBypass),
		"offsetof(struct comm, runs)": unsafe.Offsetof(comm{}.runs), "offsetof(struct call, caller)": unsafe.Offsetof(call{}.caller),
	} {
		text += fmt.Sprintf("_Static_assert(%s == %d, \"\");\n", expression, want)
	}
	cmd := exec.Command("gcc", "-fsyntax-only", "-I.", "-xc", "-")
	cmd.Stdin = strings.NewReader(text)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// A wrapper that passes on too few arguments would corrupt its call.
func TestTableAgreesWithMPICHsHeader(t *testing.T) {
	paths, _ := filepath.Glob("/usr/include/*/mpich/mpi*.h")
	if len(paths) == 0 && os.Getenv("CI") == "" {
		t.Skip("needs Debian's libmpich-dev")
	}
	var header []byte
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		header = append(header, text...)
	}
	const wide = `MPI_Count|MPI_Aint`
	types := map[string]string{
		"comm": `MPI_Comm|MPI_Win`, "file": "MPI_File", "type": "MPI_Datatype", "roottype": "MPI_Datatype", "status": "MPI_Status", "group": "MPI_Group",
		"request": `MPI_Request \*`, "persistent": `MPI_Request \*`, "requests": "MPI_Request", "peeked": "MPI_Request",
		"copy": `(MPI_Comm|MPI_Win) \*`, "made": `MPI_Comm \*`, "freed": `(MPI_Comm|MPI_Win) \*`, "opened": `MPI_File \*`, "closed": `MPI_File \*`,
		"dest": "dest", "source": "source", "tag": "tag", "wanted": "tag", "label": "tag", "root": "root", "flag": "flag", "many": "count",
		"count": wide, "rootcount": wide, "n": wide, "counts": wide, "shares": wide, "index": "ind", "indices": "indices", "done": "outcount",
		"handler": "MPI_Errhandler",
	}
	table, _ := source.ReadFile("c/calls.h")
	rows := regexp.MustCompile(`(?m)^(CALL|WIDE)\((\w+), \w+(.*)\)`).FindAllStringSubmatch(string(table), -1)
	if len(rows) != len(wrappers()) {
		t.Fatalf("%d of %d rows were read", len(rows), len(wrappers()))
	}
	for _, row := range rows {
		name, ours := "MPI_"+row[2]+map[string]string{"WIDE": "_c"}[row[1]], strings.Split(row[3], ", ")[1:]
		declared := regexp.MustCompile(`\nint ` + name + `\((?:void\)|([^)]*))`).FindSubmatch(header)
		if declared == nil {
			t.Errorf("%s is not declared", name)
			continue
		}
		theirs := strings.FieldsFunc(string(declared[1]), func(r rune) bool { return r == ',' })
		if len(theirs) != len(ours) {
			t.Errorf("%s takes %q, not %q", name, theirs, ours)
			continue
		}
		for i, parameter := range ours {
			if !regexp.MustCompile(types[parameter]).MatchString(theirs[i]) {
				t.Errorf("%s: %q is no %s", name, theirs[i], parameter)
			}
		}
	}
}

func TestPreload(t *testing.T) {
	const ours = "/b/rankrun-recorder.so"
	for _, c := range [][3]string{
		{"", ours, ours}, {"a.so b.so", ours, "a.so b.so:" + ours}, {"a.so", "", "a.so"},
		{"a.so:/a/rankrun-recorder-1.so", ours, "a.so:" + ours}, {"/a/rankrun-recorder.so", "", ""},
	} {
		if got := Preload(c[0], c[1]); got != c[2] {
			t.Errorf("%q and %q gave %q", c[0], c[1], got)
		}
	}
}
