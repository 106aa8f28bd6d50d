package jobinfo

// This file holds what a job asks of the GPUs that its ranks are given.

// A GPUVisibility says which GPUs a rank is shown.
type GPUVisibility int

// The visibilities.
const (
	OwnGPUs      GPUVisibility = iota // only those that it was given
	OwnGPUsFirst                      // all that the job has on its host, beginning with its own
	AllGPUs                           // all, in the usual order
)
