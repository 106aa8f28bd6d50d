# Trains a model with PyTorch and gloo, for some seconds and without output. With an argument, rank 1 has one batch
# more than the others, which wait for it at a barrier.
import os
import sys

import torch
import torch.distributed as dist

rank, size = int(os.environ["OMPI_COMM_WORLD_RANK"]), int(os.environ["OMPI_COMM_WORLD_SIZE"])
os.environ["GLOO_SOCKET_IFNAME"] = "lo"
torch.set_num_threads(1)
torch.manual_seed(rank)
dist.init_process_group("gloo", init_method="file://" + os.path.abspath("rendezvous"), rank=rank, world_size=size)
evaluation = dist.new_group()
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
batches = 3000 if len(sys.argv) == 1 else 10 + (rank == 1)
for _ in range(batches):
    inputs = torch.rand(8, 4)
    loss = (model(inputs) - inputs.sum(1, keepdim=True)).square().mean()
    optimizer.zero_grad()
    loss.backward()  # HERE
    optimizer.step()
dist.barrier(evaluation)
if rank == 0:
    print("weights", model.module.weight.tolist())
