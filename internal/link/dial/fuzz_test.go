package dial

import (
	"bytes"
	"strings"
	"testing"
)

func FuzzKeysAndTokens(f *testing.F) {
	for _, text := range []string{"1/node1\n\xff", strings.Repeat("k", KeySize), strings.Repeat("t", 600) + "\n"} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := tlsConfig(data); (err == nil) != (len(data) == KeySize) {
			t.Fatalf("a key of %d bytes gave %v", len(data), err)
		}
		rest := bytes.NewBuffer(data)
		line, err := readLine(rest)
		if err == nil && (strings.Contains(line, "\n") || line+"\n"+rest.String() != string(data)) {
			t.Fatalf("got %q, and the link would get %q", line, rest)
		}
	})
}
