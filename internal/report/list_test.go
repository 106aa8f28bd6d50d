package report

import "testing"

func TestListShowsADashForWhatIsUnknown(t *testing.T) {
	jobs := []Listed{
		{Job: "7", Program: "a\tb", Size: 1, Ranks: []ListedRank{{Rank: 0, Host: "n0", Doing: "exited"}}},
		{Job: "8", Trouble: "it does not answer"},
	}
	expectText(t, ListText(jobs), `JOB  PROGRAM  RANKS  LAUNCHER  HOST  PID  BATCH JOB  AGE
7    a b      1      -         -     -    -          -
8    -        -      -         -     -    -          -

RANK  HOST  PID  DOING
0     n0    -    exited

Job 8: it does not answer
`)
}

func TestEmptyListIsAListInJSON(t *testing.T) {
	expectJSON(t, ListJSON(nil), `{"format": 1, "jobs": []}`)
}
