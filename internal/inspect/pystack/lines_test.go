package pystack

import "testing"

func TestLineTables(t *testing.T) {
	for name, c := range map[string]struct {
		find  lineFinder
		table []byte
		want  map[int64]int
	}{
		"steps": {
			lineInSteps, []byte{0, 1, 4, 127, 0, 3, 255, 0, 1, 0xfe},
			map[int64]int{0: 11, 2: 11, 4: 141, 258: 141, 260: 139, 900: 139},
		},
		"ranges": {
			lineInRanges, []byte{4, 1, 0, 127, 2, 3, 2, 0x80, 2, 0xfe},
			map[int64]int{0: 11, 2: 11, 4: 141, 6: 0, 8: 139, 10: 0},
		},
		"locations": {
			lineInLocations, []byte{0x81, 0x12, 0xe0, 4, 9, 0xf8, 0xe8, 0x48, 3, 0xf0, 5, 0, 1, 1},
			map[int64]int{0: 10, 2: 10, 4: 12, 6: 0, 8: 112, 10: 110, 12: 0},
		},
	} {
		for offset, want := range c.want {
			if got := c.find(c.table, 10, offset); got != want {
				t.Errorf("%s: offset %d is on line %d, want %d", name, offset, got, want)
			}
		}
	}
}
