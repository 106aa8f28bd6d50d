package stack

import (
	"debug/elf"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/inspect/pystack"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file recognizes a thread that is inside a library other than MPI in which programs wait: for other ranks, or
// for a GPU.

// An OtherWait is a call of such a library. One stack does not show whether the call waits or works.
type OtherWait struct {
	Activity evidence.Activity // empty if the thread is in no such call
	Call     string            // empty if it has no name
	Mark     uint64            // the same as long as the thread stays in that call
}

// A waitingLibrary is known by the names of its files, or by those of its functions where it is linked into another.
type waitingLibrary struct {
	activity  evidence.Activity
	files     []string // the starts of their names
	functions []string // likewise
}

// waitingLibraries lists each library before those that it may call, or share code with.
func waitingLibraries() []waitingLibrary {
	return []waitingLibrary{
		{evidence.InNCCL, strings.Fields("libnccl librccl"), strings.Fields(`c10d::ProcessGroupNCCL c10d::NCCL
			ncclAll ncclBroadcast ncclReduce ncclSend ncclRecv ncclGroupEnd ncclComm`)},
		{evidence.InSHMEM, strings.Fields("liboshmem libshmem libsma. libnvshmem"),
			strings.Fields("shmem_ pshmem_ nvshmem_")},
		{evidence.OnGPU, strings.Fields("libcuda. libcudart libamdhip64 libhsa-runtime libze_intel_gpu"),
			strings.Fields(`cudaDeviceSynchronize cudaStreamSynchronize cudaEventSynchronize cudaMemcpy
				cuCtxSynchronize cuStreamSynchronize cuEventSynchronize
				hipDeviceSynchronize hipStreamSynchronize hipEventSynchronize hipMemcpy`)},
		{evidence.InRendezvous, nil, strings.Fields("c10d::TCPStore c10d::FileStore")},
		{evidence.InGloo, []string{"libgloo"}, strings.Fields("gloo:: c10d::")},
	}
}

func (l waitingLibrary) holds(f rawFrame) bool {
	isOwn := func(symbol string) bool { return words.HasPrefix(sourceName(symbol), l.functions...) }
	return words.HasPrefix(f.module.name, l.files...) ||
		f.module.kind == userModule && slices.ContainsFunc(f.module.namesAt(f.offset), isOwn)
}

// HasTorch reports whether PyTorch is loaded.
func (m Map) HasTorch() bool { return m.Has("/libtorch_cpu") }

// MayWaitElsewhere reports whether such a library is loaded. PyTorch has gloo linked into its own.
func (m Map) MayWaitElsewhere() bool {
	return m.HasTorch() || slices.ContainsFunc(waitingLibraries(), func(l waitingLibrary) bool {
		return slices.ContainsFunc(l.files, func(file string) bool { return m.Has("/" + file) })
	})
}

// findOtherWait returns the call of such a library that the thread is in, and the index of its outermost frame. The
// index is -1 if there is none. A library's own threads are in none, since no code of the program's has called them.
func (t *backtrace) findOtherWait() (wait OtherWait, at int) {
	native := t.frames
	if python := slices.IndexFunc(native, func(f rawFrame) bool { return f.module.isPython() }); python >= 0 {
		native = native[:python] // A library that has called back into Python is not what the thread waits in.
	}
	isProgram := func(f rawFrame) bool { return f.module.kind == userModule || f.module.isPython() }
	for _, library := range waitingLibraries() {
		for at, f := range slices.Backward(native) {
			if !library.holds(f) {
				continue
			}
			if !slices.ContainsFunc(t.frames[at+1:], isProgram) {
				return OtherWait{}, -1
			}
			wait = OtherWait{Activity: library.activity, Call: t.calledName(at), Mark: t.digestVariables(at + 1)}
			if wait.Activity == evidence.OnGPU && t.hasNCCL() {
				wait.Activity = evidence.OnGPUWithNCCL
			}
			return wait, at
		}
	}
	return OtherWait{}, -1
}

// digestVariables hashes what may count the rounds of a loop around the call that frames[caller] has made: the local
// variables, and then Python's own, or else the start of the program's static ones.
func (t *backtrace) digestVariables(caller int) uint64 {
	const maxStatic = 1 << 20
	digest := t.digestFrame(t.frames[caller])
	if i := slices.IndexFunc(t.frames, rawFrame.isInterpreter); i >= 0 {
		version, _ := t.frames[i].module.pythonVersion() // Counters returns 0 for a version that it does not know.
		tid := t.ownID(t.Tid)
		return digest ^ pystack.Counters(t.memory, t.frames[i].pythonRuntime(), version, tid, t.Tid == t.pid)
	}
	i := slices.IndexFunc(t.frames, func(f rawFrame) bool { return f.module.isProgram && f.module.file != nil })
	if i < 0 {
		return digest
	}
	for _, segment := range t.frames[i].module.file.Progs {
		if segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_W != 0 {
			variables := make([]byte, min(segment.Memsz, maxStatic))
			t.read(variables, t.frames[i].address-t.frames[i].offset+segment.Vaddr)
			digest = digest<<1 ^ uint64(crc32.ChecksumIEEE(variables))
		}
	}
	return digest
}

func (p *addressSpace) hasNCCL() bool {
	return slices.ContainsFunc(p.mappings, func(m mapping) bool {
		return strings.Contains(m.path, "/libnccl") || strings.Contains(m.path, "/librccl")
	})
}

// calledName names the function that the frame outside frames[at] has called. A tail call may have replaced its frame.
func (t *backtrace) calledName(at int) string {
	called, offset := t.moduleAt(t.callee(t.frames[at+1].pc))
	names := slices.Concat(called.namesAt(offset), t.frames[at].module.namesAt(t.frames[at].offset))
	if len(names) == 0 {
		return ""
	}
	return sourceName(names[0])
}
