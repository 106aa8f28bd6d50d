package sim

import (
	"os"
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
