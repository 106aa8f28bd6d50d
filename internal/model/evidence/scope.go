package evidence

// Stacks says whose stacks a Survey takes.
type Stacks int

// The choices.
const (
	NoStacks    Stacks = iota
	StillStacks        // of ranks that are not known to make progress
	AllStacks
)
