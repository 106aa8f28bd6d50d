package msg

import (
	"reflect"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/profile"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file holds the questions that the launcher can put to an agent, and their answers.

// questionKinds lists each Question with its Answer. A new pair needs no change to any other file of this package.
func questionKinds() []reflect.Type {
	return []reflect.Type{
		reflect.TypeFor[Examine](), reflect.TypeFor[Examined](),
		reflect.TypeFor[FindDevices](), reflect.TypeFor[DevicesFound](),
		reflect.TypeFor[Locate](), reflect.TypeFor[Located](),
		reflect.TypeFor[Listen](), reflect.TypeFor[Listening](),
		reflect.TypeFor[TestPaths](), reflect.TypeFor[PathsTested](),
		reflect.TypeFor[OpenStore](), reflect.TypeFor[StoreOpened](),
		reflect.TypeFor[ReachStore](), reflect.TypeFor[StoreReached](),
		reflect.TypeFor[Survey](), reflect.TypeFor[Surveyed](),
		reflect.TypeFor[ListForeign](), reflect.TypeFor[ForeignJobs](),
		reflect.TypeFor[Profile](), reflect.TypeFor[EndWatch](), reflect.TypeFor[Profiled](),
	}
}

// A Question asks an agent something, and changes nothing in the job. The agent replies with at most one Answer:
// one that is stopping answers no Survey.
type Question interface {
	Message
	Asking() *QuestionHeader
}

// A QuestionHeader makes the type that embeds it a Question.
type QuestionHeader struct {
	sealed
	ID int // chosen by the launcher
}

// Asking implements Question.
func (h *QuestionHeader) Asking() *QuestionHeader { return h }

// An Answer is an agent's reply to a Question.
type Answer interface {
	Message
	Answering() *AnswerHeader
}

// An AnswerHeader makes the type that embeds it an Answer.
type AnswerHeader struct {
	sealed
	ID int // of the Question
}

// Answering implements Answer.
func (h *AnswerHeader) Answering() *AnswerHeader { return h }

// Examine asks for a host's facts. Examined answers it.
type Examine struct {
	QuestionHeader
	Brief bool // only what may explain a stuck job
	Apps  []jobinfo.App
	Pid   int // of another launcher's rank, whose environment stands for that of Apps
	CPUs  idset.Set
	Names []string // to resolve
}

// Examined is a host's facts, less those that the launcher knows.
type Examined struct {
	AnswerHeader
	Host facts.Host
}

// FindDevices asks for a host's GPUs and adapters. DevicesFound answers it.
type FindDevices struct {
	QuestionHeader
	App jobinfo.App // its variables may narrow the GPUs that are granted
}

// DevicesFound has the devices without their identities, which the agent keeps.
type DevicesFound struct {
	AnswerHeader
	Devices topo.Devices
}

// Locate asks where in the source some places of a host's ranks are. Located answers it.
type Locate struct {
	QuestionHeader
	Places  []jobinfo.Place
	Timeout time.Duration
}

// Located has a frame for each place, which is zero if it cannot be found.
type Located struct {
	AnswerHeader
	Frames []evidence.Frame
}

// Listen has a host open a listener for the other hosts' TestPaths. Listening answers it.
type Listen struct {
	QuestionHeader
	Token string
	Host  int // its number in this check
	Life  time.Duration
}

// Listening has the port of that listener.
type Listening struct {
	AnswerHeader
	Port  int
	Clock int64 // nanoseconds since 1970
}

// TestPaths has a host try some paths. PathsTested answers it.
type TestPaths struct {
	QuestionHeader
	Token string
	Paths []facts.Path
	Ports []int // for each of Paths
	Timed bool
}

// PathsTested returns those paths, with their results.
type PathsTested struct {
	AnswerHeader
	Paths []facts.Path
}

// Survey asks for the evidence about a host's ranks. Surveyed answers it.
type Survey struct {
	QuestionHeader
	Scope   evidence.Scope
	Stacks  evidence.Stacks
	Foreign string // the Key of another launcher's job, if it is about that

	AfterFailure bool // some rank has failed, so the model of the host's processor is wanted too
	BeforeSignal bool // the ranks may just have been signalled, and it is about what they did before

	Timeout time.Duration // how long the launcher waits for the answer; 0 if it does not say
}

// Surveyed is one host's evidence.
type Surveyed struct {
	AnswerHeader
	Host    evidence.Host // of the first world
	Spawned []SpawnedPart // in the order of their worlds
}

// A SpawnedPart is one host's ranks of a spawned world.
type SpawnedPart struct {
	World, Size int
	Host        evidence.Host
}

// ListForeign asks for the MPI jobs that other launchers have started on a host. ForeignJobs answers it.
type ListForeign struct {
	QuestionHeader
}

// ForeignJobs lists those jobs.
type ForeignJobs struct {
	AnswerHeader
	Jobs []jobinfo.ForeignJob
}

// Profile asks where the time of a host's ranks goes. Profiled answers it.
type Profile struct {
	QuestionHeader
	profile.Request
	Foreign string // as in a Survey
	IsLast  bool   // the job is about to be stopped
	Token   uint64 // by which an EndWatch may name it
}

// EndWatch cuts a Profile short, for which nobody waits any more. An empty Profiled answers it.
type EndWatch struct {
	QuestionHeader
	Token uint64
}

// Profiled is one host's samples.
type Profiled struct {
	AnswerHeader
	Samples *profile.Samples // nil after a fault
}
