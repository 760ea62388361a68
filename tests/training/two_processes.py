"""What each process of test_distributed.py runs under torchrun."""

import sys
from pathlib import Path

import torch

from tests.training.test_long_runs import run
from tests.training.test_training import EXAMPLES, flat, small
from transformer_lab.data.batches import make_batch
from transformer_lab.training import Settings, processes, train

# Dealt out in turn, these give one process 3 sentences and the other 21.
GROUPS = [EXAMPLES[:1], EXAMPLES[1:12], EXAMPLES[12:14], EXAMPLES[14:]]


def trained(groups, accumulate):
    model = small().double()
    settings = Settings(
        steps=3, warmup=0, clip=0, optimiser="muon", accumulate=accumulate
    )
    batches = [make_batch(group) for group in groups]
    gradients = []
    model.embedding.weight.register_post_accumulate_grad_hook(
        lambda p: gradients.append(p.grad)
    )
    history = train(model, lambda epoch: batches, settings)
    return flat(model), gradients[-1], history.losses


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    with processes.joined(torch.device("cpu")):
        torch.save(trained(GROUPS, 2), folder / f"{processes.rank()}.pt")
        run(folder / "model", steps=4, accumulate=2)
