package e2e

import "testing"

// This file tests what is shown of a host's GPUs. They are stand-ins: see testdata/with_gpus.

func TestGPUsAreShown(t *testing.T) {
	t.Parallel()
	withGPUs(t, `export CUDA_VISIBLE_DEVICES=2
		rankrun -n 1 -g 1 --report-bindings true
		rankrun plan -n 1 -g 1 >&2
		rankrun check -q --save saved.json >&2
		rm -r /proc/driver/nvidia/gpus/0000:01:00.0
		rankrun check -q --against saved.json | tr -s ' \n' ' ' >&2`).
		says(`rank 0 on \S+ is bound to CPU 0 \(.*\); has GPU 2 \(0000:02:00.0\)`).
		says(`GPU 2 \[rank 0\] +NVIDIA A100`).
		says(`Not granted: GPUs 0-1, because CUDA_VISIBLE_DEVICES is "2"`).
		says(`This check finds 2 GPUs .* no longer one at 0000:01:00.0`)
}
