package jobinfo

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAnySpellingOfAContainersOptionsIsRead(t *testing.T) {
	type spelling struct{ words, name, value string }
	spellings := []spelling{
		{"-e", "cleanenv", "true"}, {"--pid", "pid", "true"}, {"--pid=false", "pid", "false"},
		{"-c", "contain", "true"},
		{"-B /a:/b", "bind", "/a:/b"}, {"-B/pec", "bind", "/pec"}, {"-B=/a", "bind", "/a"}, {"-wB /a", "bind", "/a"},
		{"--bind=/a", "bind", "/a"}, {"--env A=b", "env", "A=b"}, {"--app run", "app", "run"}, {"--nv", "nv", "true"},
	}
	rapid.Check(t, func(t *rapid.T) {
		front := rapid.SampledFrom([]string{"", "env A=1", "which apptainer"}).Draw(t, "front")
		line := rapid.SampledFrom([]string{"apptainer exec", "/bin/singularity -s run"}).Draw(t, "start")
		want := map[string][]string{}
		for _, s := range rapid.SliceOf(rapid.SampledFrom(spellings)).Draw(t, "options") {
			line += " " + s.words
			want[s.name] = append(want[s.name], s.value)
		}
		c, found := FindContainer(strings.Fields(front + " " + line + " a.sif prog --net"))
		if !found || !maps.EqualFunc(c.Options, want, slices.Equal) || strings.Join(c.Start, " ") != line+" a.sif" ||
			c.Image != "a.sif" || !slices.Equal(c.Command, []string{"prog", "--net"}) {
			t.Fatalf("got %+v", c)
		}
	})
}

func TestAnyWordsGiveAWholeContainerOrNone(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"apptainer", "exec", "run", "", "-", "--", "-B", "-é", "-e=", "--env", "a"})
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(pieces, 0, 8).Draw(t, "words")
		c, found := FindContainer(words)
		whole := slices.Concat(c.Start, c.Command)
		if found && (!slices.Equal(whole, words[len(words)-len(whole):]) || c.Start[len(c.Start)-1] != c.Image) {
			t.Fatalf("got %+v", c)
		}
	})
}

func TestImagesThatAreFiles(t *testing.T) {
	for image, want := range map[string]bool{
		"a.sif": true, "./a:1.sif": true, "docker://debian": false, "instance://a": false, "docker-daemon:a:1": false,
	} {
		if got := (Container{Image: image}).IsImageFile(); got != want {
			t.Errorf("%s: got %v", image, got)
		}
	}
}
