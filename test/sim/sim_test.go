package sim

import (
	"bytes"
	"os"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	ServeAsFirstHost()
	os.Exit(m.Run())
}

func TestCostsFollowTheData(t *testing.T) {
	const hosts, each = 300, 8 // three levels
	f, err := Run(hosts, each)
	if err != nil {
		t.Fatal(err)
	}
	data := int64(hosts * each * AddressSize)
	inIsLinear := data <= f.BytesIn && f.BytesIn <= 5*data
	outIsLinear := Fanout*data <= f.BytesOut && f.BytesOut <= 2*Fanout*data
	if f.Links != Fanout || !inIsLinear || !outIsLinear || f.ToRank > 1000 {
		t.Errorf("a fence of %d bytes has cost %+v", data, f)
	}
}

func TestAProfileNamesTheSlowHost(t *testing.T) {
	saved := t.TempDir() + "/profile.txt"
	if _, err := Run(300, 8, saved); err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(saved)
	if !strings.Contains(string(text), "waiting for ranks 56-63 (the whole host n7.invalid)") ||
		bytes.Count(text, []byte("\n")) > 36 {
		t.Errorf("want one screen that names host %d, and got\n%s", SlowHost, text)
	}
}
