# Trains a model as a script for torchrun does. The first argument names a mistake, or a habit of healthy jobs, and the
# second is the number of steps.
import atexit
import sys
import time

import torch
import torch.distributed as dist

case, steps = sys.argv[1], int(sys.argv[2])
dist.init_process_group("gloo")
rank = dist.get_rank()
torch.manual_seed(rank)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)

if case == "lingers" and rank == 2:  # The other ranks lose it long before it exits.
    atexit.register(time.sleep, 60)
    atexit.register(lambda: (globals().pop("model"), dist.destroy_process_group()))


def load_batch(step):
    if case in ("raises", "lingers") and rank == 2 and step == 5:
        raise ValueError("a bad sample")  # RAISES
    if case == "slow" and rank == 2:
        sum(i * i for i in range(500_000))  # SLOW
    if case == "stalls" and rank == 2 and step == 5:
        time.sleep(600)  # STALLS
    if case == "leaves" and rank == 2 and step == 5:
        sys.exit()
    return torch.rand(8, 4)


def save_checkpoint():
    until = time.monotonic() + 6
    while time.monotonic() < until:
        torch.save(model.state_dict(), "checkpoint")
        time.sleep(0.01)


def report(loss):
    if case == "differs" and rank == 2:
        dist.broadcast(loss, 0)  # DIFFERS
    elif case == "sizes":
        dist.all_reduce(torch.zeros(1000 if rank == 2 else 10))  # SIZES
    elif case != "skips" or rank != 2:
        dist.all_reduce(loss)  # OTHERS


for step in range(steps):
    inputs = load_batch(step)
    loss = (model(inputs) - inputs.sum(1, keepdim=True)).square().mean()
    optimizer.zero_grad()
    loss.backward()  # BACKWARD
    optimizer.step()
    if step == 5:
        report(loss.detach())
    if case == "chatty" or step == 0 and rank == 0:
        print("step", step)
if case == "checkpoint" and rank == 0:
    save_checkpoint()
dist.barrier()
print("rank", rank, "of", dist.get_world_size(), "has finished")
dist.destroy_process_group()
