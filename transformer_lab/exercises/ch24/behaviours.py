"""Chapter 24's checks: what a part does, however its classes are cut.

Each `observe_` function raises a LabError at the first symptom that it finds.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.overrides import TorchFunctionMode

from transformer_lab.checking.values import float_tensors, leaves
from transformer_lab.errors import LabError
from transformer_lab.exercises.ch24.pretend_gpu import LeftBehind, run_on_gpu
from transformer_lab.tokens import BOS, EOS, PAD

SYMPTOMS = {
    "unused-parameter": "Some parameters get no gradient. Is one layer "
    "called twice, and another never?",
    "shared-by-accident": "A list holds the same module several times, so "
    "those layers share their parameters. `[layer] * n` repeats one object. "
    "Build a new layer for each place.",
    "mask-inverted": "Your mask is reversed: it hides the keys where it is "
    "True. True means may attend, so hide the scores where it is False.",
    "not-a-number": "The output has NaN. Softmax gives NaN when every score "
    "in a row is minus infinity. Is a mask reversed? It must be True where a "
    "query may attend.",
    "padding-attended": "Changing what lies under the padding changed the "
    "output. Does every attention get its mask, with True for may attend?",
    "batch-mates": "A sentence gives one result alone and another in a "
    "batch. Look for a reshape, a softmax or a mean along the wrong axis.",
    "queries-mixed": "One query's output depends on the other queries. Which "
    "axis does the softmax run along? Does a reshape stand in for a "
    "transpose, when you split or merge the heads?",
    "wrong-scale": "With every parameter set to 0.1, the output is not what "
    "the equation gives. Are the scores divided by the root of one head's "
    "width, and does each head have scores of its own?",
    "future-leak": "Changing a later target token changed an earlier output. "
    "Does the decoder's self-attention get a causal mask?",
    "source-ignored": "The output does not change with the source. Where do "
    "cross-attention's keys and values come from?",
    "dropout-at-inference": "In eval mode, two calls give different results. "
    "`nn.Dropout` knows the mode, and `F.dropout` has to be told.",
    "fused-dropout": "In eval mode, two calls give different results. "
    "`scaled_dot_product_attention` does not know the mode, and always uses "
    "its `dropout_p`. This milestone has no dropout inside the attention.",
    "dropout-missing": "With a dropout of 1 in training, every sublayer "
    "should add nothing to its input. Is dropout on each one's "
    "result alone, and does every part get the `dropout` argument?",
    "residual-misplaced": "With every parameter at zero, a pre-norm layer "
    "returns its input, and yours does not. Does the residual connection go "
    "round both the norm and the sublayer?",
    "norm-missing": "Adding a constant to a token's features changed what "
    "the layer adds to it. A LayerNorm would have removed that constant. "
    "Does every sublayer read through one?",
    "order-ignored": "The model cannot tell one position from another. Are "
    "the sinusoids added to both the source and the target?",
    "returns-softmax": "Your model returns a softmax or a log-softmax. Return "
    "the logits: `cross_entropy` applies the softmax itself.",
    "attribute-on-cpu": "This would fail on a GPU. A tensor that is a plain "
    "attribute of a module, such as a table of sinusoids, stays on the CPU "
    "when the model moves. Keep it with `register_buffer`.",
    "mask-on-cpu": "This would fail on a GPU, because a mask is made on the "
    "CPU. Make it with `device=target.device`.",
    "positions-on-cpu": "This would fail on a GPU, because the model makes a "
    "tensor on the CPU, probably for the positions. Give each `torch.arange` "
    "and `torch.zeros` the `device=` of the input.",
    "decoding-on-cpu": "This would fail on a GPU, because your decoding makes "
    "a tensor on the CPU. Make the prefixes, scores, row numbers and cache "
    "with `device=source.device`.",
    "batch-on-cpu": "This would fail on a GPU, because the batch stays on the "
    "CPU. Move all three tensors to `next(model.parameters()).device`.",
    "first-loss": "Before any training, the loss is far above ln V. The tied "
    "table makes the logits, so how large are its entries at the start?",
    "table-scale": "The embedding table's entries should start with a "
    "standard deviation of one over the root of the width.",
    "table-detached": "Most of the table's rows get no gradient. Do the "
    "logits come from the parameter itself, or from a copy?",
    "cannot-overfit": "Adam could not make the model memorise one batch. "
    "Does something cut the gradient?",
    "pairs-lost": "The batches do not hold each pair exactly once. Is the "
    "last group kept?",
    "target-shift": "The rows should be source + EOS, BOS + target and "
    "target + EOS, each followed by PAD.",
    "labels-not-shifted": "Your labels are not shifted, so the model would "
    "learn to copy its input. Each label is the token after the target's "
    "token: the labels have no BOS, and end with EOS.",
    "over-budget": "A batch of several pairs is over the budget. Count rows "
    "times the longest row, with its BOS or EOS.",
    "wasted-padding": "There are far more batches than the text needs. Sort "
    "by the length of a pair's longer side, and fill each batch up.",
    "not-shuffled": "Another seed should put other pairs together, and the "
    "batches should not come shortest first. Shuffle before the sort, and "
    "again after the grouping.",
    "not-seeded": "The same seed gave other batches.",
    "steps-miscounted": "For each batch, in the order given, show the model "
    "each pair once, and then make one step of a `torch.optim` optimiser.",
    "eval-mode": "The model was in eval mode, so it trained with no dropout.",
    "gradients-accumulate": "A backward pass met the gradients of the one "
    "before. `backward` adds to whatever is there.",
    "gradients-lost": "You clear the gradients between two parts of one "
    "batch, so the step learns from the last part only.",
    "pad-in-loss": "The model is being taught to predict padding.",
    "not-clipped": "A step was taken with a gradient longer than 1.",
    "no-schedule": "The learning rate should start below half of `peak`, "
    "rise to `peak`, and end below half of it, without reaching zero early.",
    "loss-misreported": "Return a list with each batch's mean loss per real "
    "label. For this model the first is ln V.",
    "nothing-learned": "The loop ran, but the model has not learned its "
    "batches. Is the loss taken against `labels`?",
    "loss-against-target": "The model has learned to copy its input. Take the "
    "loss against `labels`, which are shifted by one, not against `target`.",
    "softmax-before-loss": "The model learned, but its loss stayed high. "
    "`cross_entropy` takes logits, and applies the softmax itself.",
    "no-cache": "The result is right, but the arithmetic is far more than a "
    "cache needs. Feed only the new token, and compute the source's keys and "
    "values once.",
    "all-at-once": "That is one pass over the whole target. Feed its tokens "
    "one at a time, as a search will have to.",
    "not-batched": "The model is called more often for more sentences. Put "
    "all their hypotheses through it together.",
}
SOURCE = torch.tensor([[5, 9, 6, 7, 8, 4, EOS], [7, 4, 6, EOS, 0, 0, 0]])
TARGET = torch.tensor([[BOS, 4, 8, 5, 9], [BOS, 6, 7, 5, PAD]])
MASK = (SOURCE != PAD)[:, None, None, :]
CAUSAL = torch.ones(5, 5).tril().bool()


def expect(behaves: Any, symptom: str) -> None:
    if not behaves:
        raise LabError(SYMPTOMS[symptom])


def same(a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape and torch.allclose(a, b, 1e-3, 1e-3)


def trained(module: nn.Module) -> list[nn.Parameter]:
    return [p for p in module.parameters() if p.requires_grad]


def built(module: Any, count: int, parts: str) -> nn.Module:
    """The learner's module in eval mode, if it has the right parameters."""
    if not isinstance(module, nn.Module):
        raise LabError("Return an instance of an `nn.Module`.")
    if any(isinstance(m, nn.MultiheadAttention) for m in module.modules()):
        raise LabError("This time, write the attention yourself.")
    for part in module.modules():
        if isinstance(part, nn.ModuleList | nn.Sequential):
            layers = [layer for layer in part if trained(layer)]
            expect(len(set(layers)) == len(layers), "shared-by-accident")
    found = sum(p.numel() for p in trained(module))
    if found != count:
        advice = "Is there a layer that the milestone does not ask for?"
        if found < count:
            advice = "Is a module in a plain list, or the same one used twice?"
        raise LabError(
            f"It has {found:,} parameters, and should have {count:,}: "
            f"{parts}. {advice}"
        )
    return module.eval()


class _NoFusedDropout(TorchFunctionMode):
    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is F.scaled_dot_product_attention:
            dropout = args[4] if len(args) > 4 else kwargs.get("dropout_p")
            expect(not dropout, "fused-dropout")
        return func(*args, **kwargs)


def _reversed(module: nn.Module, inputs: tuple[Tensor, ...]) -> bool:
    """Whether the output has no NaN once we reverse the masks."""
    flipped = [~x if x.dtype == torch.bool else x for x in inputs]
    return bool(module(*flipped).isfinite().all())


def shaken(module: nn.Module, shape: tuple[int, ...], *inputs: Any) -> Tensor:
    """Give it large random parameters, so that faults show, and run it."""
    for p in trained(module):
        nn.init.normal_(p, std=0.4)
    output = module(*inputs)
    found = tuple(output.shape) if isinstance(output, Tensor) else type(output)
    if found != shape:
        raise LabError(f"Return one tensor of shape {shape}, not {found}.")
    if not output.isfinite().all():
        expect(not _reversed(module, inputs), "mask-inverted")
        raise LabError(SYMPTOMS["not-a-number"])
    if not same(module(*inputs), output):
        with _NoFusedDropout():
            module(*inputs)
        raise LabError(SYMPTOMS["dropout-at-inference"])
    (output * torch.randn(shape)).sum().backward()
    for p in trained(module):
        expect(p.grad is not None, "unused-parameter")
    return output


def works_on_gpu(
    symptom: str, function: Callable[..., Any], model: nn.Module, *given: Any
) -> None:
    """Call `function(model, *given)` as if the model were on a GPU."""
    try:
        run_on_gpu(function, model, *given)
    except LeftBehind as error:
        attributes = [list(vars(part).values()) for part in model.modules()]
        storage = error.tensor.untyped_storage().data_ptr()
        if any(
            x.untyped_storage().data_ptr() == storage
            for x in leaves(attributes)
            if isinstance(x, Tensor)
        ):
            symptom = "attribute-on-cpu"
        elif symptom == "positions-on-cpu" and _is_mask(error.tensor):
            symptom = "mask-on-cpu"
        raise LabError(SYMPTOMS[symptom]) from None


def _is_mask(tensor: Tensor) -> bool:
    """A mask is boolean, or is added to the scores and has -inf or so."""
    return tensor.dtype == torch.bool or bool(tensor.min() < -1000)


def filled(module: nn.Module, value: float) -> nn.Module:
    """With all parameters equal, it cannot matter how they are laid out."""
    for p in trained(module):
        nn.init.constant_(p, value)
    return module


def under_padding(x: Tensor) -> Tensor:
    return x.where((SOURCE != PAD)[:, :, None], torch.randn_like(x))


def attention_size(width: int) -> int:
    return 4 * (width + 1) * width


def layer_size(width: int, hidden: int, attentions: int) -> int:
    feed_forward = 2 * width * hidden + hidden + width
    norms = 2 * width * (attentions + 1)
    return attentions * attention_size(width) + feed_forward + norms


def observe_attention(answer: Any, width: int, heads: int) -> bool:
    parts = "four matrices, each with a bias"
    attend = built(answer(width, heads), attention_size(width), parts)
    x, memory = torch.randn(2, 5, width), torch.randn(2, 7, width)
    output = shaken(attend, (2, 5, width), x, memory, MASK)
    expect(
        same(attend(x[:, :1], memory, MASK), output[:, :1]), "queries-mixed"
    )
    hidden = attend(x, under_padding(memory), MASK)
    if not same(hidden, output):
        # A fused attention, or -1e9, gives no NaN for a reversed mask.
        one = attend(x, memory, ~MASK)[1]
        other = attend(x, under_padding(memory), ~MASK)[1]
        expect(not same(one, other), "mask-inverted")
        raise LabError(SYMPTOMS["padding-attended"])
    expect(
        same(attend(x[1:], memory[1:], MASK[1:]), output[1:]), "batch-mates"
    )

    # Now every feature of a token's query is the same number, and so on.
    x, memory = 3 * x, 3 * memory
    query, key = (0.1 * y.sum(-1, keepdim=True) + 0.1 for y in (x, memory))
    for mask in (MASK, torch.ones(5, 7).tril().bool()):
        scores = (query @ key.mT)[:, None] * math.sqrt(width / heads)
        mixed = scores.masked_fill(~mask, -math.inf).softmax(-1)[:, 0] @ key
        wanted = (0.1 * width * mixed + 0.1).expand(-1, -1, width)
        expect(
            same(filled(attend, 0.1)(x, memory, mask), wanted), "wrong-scale"
        )
    return True


def _pre_norm(layer: nn.Module, dropping: Any, x: Tensor, *rest: Any) -> None:
    output, shift = layer(x, *rest), torch.randn(*x.shape[:2], 1)
    moved = layer(x + shift, *rest) - shift
    expect(same(filled(layer, 0)(x, *rest), x), "residual-misplaced")
    expect(same(moved, output), "norm-missing")
    expect(same(dropping.train()(x, *rest), x), "dropout-missing")


def observe_encoder(answer: Any, width: int, heads: int, hidden: int) -> bool:
    parts = "an attention, a feed-forward network and two LayerNorms"
    size = layer_size(width, hidden, 1)
    layer = built(answer(width, heads, hidden, 0.3), size, parts)
    x, real = torch.randn(2, 7, width), SOURCE != PAD
    output = shaken(layer, (2, 7, width), x, MASK)
    hidden_away = layer(under_padding(x), MASK)
    expect(same(hidden_away[real], output[real]), "padding-attended")
    expect(same(layer(x[:1], MASK[:1]), output[:1]), "batch-mates")
    _pre_norm(layer, answer(width, heads, hidden, 1.0), x, MASK)
    return True


def observe_decoder(answer: Any, width: int, heads: int, hidden: int) -> bool:
    parts = "two attentions, a feed-forward network and three LayerNorms"
    size = layer_size(width, hidden, 2)
    layer = built(answer(width, heads, hidden, 0.3), size, parts)
    x, memory = torch.randn(2, 5, width), torch.randn(2, 7, width)
    output = shaken(layer, (2, 5, width), x, memory, CAUSAL, MASK)
    later = torch.cat([x[:, :3], torch.randn(2, 2, width)], dim=1)
    leaked = layer(later, memory, CAUSAL, MASK)
    expect(same(leaked[:, :3], output[:, :3]), "future-leak")
    padded = layer(x, under_padding(memory), CAUSAL, MASK)
    expect(same(padded, output), "padding-attended")
    expect(not same(layer(x, -memory, CAUSAL, MASK), output), "source-ignored")
    alone = layer(x[:1], memory[:1], CAUSAL, MASK[:1])
    expect(same(alone, output[:1]), "batch-mates")
    dropping = answer(width, heads, hidden, 1.0)
    _pre_norm(layer, dropping, x, memory, CAUSAL, MASK)
    return True


def _table(model: nn.Module) -> Any:
    return max(trained(model), key=torch.numel)


def observe_model(answer: Any, sizes: dict[str, Any]) -> bool:
    vocabulary, width = sizes["vocabulary"], sizes["width"]
    size = (vocabulary + 4) * width
    size += sizes["encoder_layers"] * layer_size(width, sizes["hidden"], 1)
    size += sizes["decoder_layers"] * layer_size(width, sizes["hidden"], 2)
    parts = "one table for all three jobs, the layers, and two final norms"
    model = built(answer(**sizes), size, parts)
    logits = shaken(model, (2, 5, vocabulary), SOURCE, TARGET)
    for total in (logits.sum(-1), logits.exp().sum(-1)):
        expect(not same(total, torch.ones(2, 5)), "returns-softmax")
    expect(_table(model).grad.abs().median() > 0, "table-detached")
    later = TARGET.index_fill(1, torch.tensor([3, 4]), 10)
    expect(same(model(SOURCE, later)[:, :3], logits[:, :3]), "future-leak")
    expect(same(model(SOURCE[:1], TARGET[:1]), logits[:1]), "batch-mates")
    unpadded = model(SOURCE[1:, :4], TARGET[1:, :4])
    expect(same(unpadded, logits[1:, :4]), "padding-attended")
    expect(not same(model(SOURCE.flip(0), TARGET), logits), "source-ignored")
    backwards = model(SOURCE[:1].flip(1), TARGET[:1])
    repeated = model(SOURCE, torch.full((2, 2), BOS))
    expect(not same(backwards, logits[:1]), "order-ignored")
    expect(not same(repeated[:, 0], repeated[:, 1]), "order-ignored")
    model(*torch.full((2, 1, 256), 5))
    blind = answer(**sizes | {"dropout": 1.0}).train()
    shaken(blind, (2, 5, vocabulary), SOURCE, TARGET)
    expect(
        same(blind(SOURCE, later), blind(SOURCE, TARGET)), "dropout-missing"
    )
    reached = sum(
        bool(p.grad.any()) for p in trained(blind) if p.grad is not None
    )
    expect(reached <= 3, "dropout-missing")  # the table, and the last norm
    works_on_gpu(
        "positions-on-cpu", nn.Module.__call__, answer(**sizes), SOURCE, TARGET
    )

    model = answer(**sizes | {"dropout": 0.0})
    spread = _table(model).std() * math.sqrt(width)
    source, target, labels = torch.randint(4, vocabulary, (3, 4, 6))
    optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
    for step in range(150):
        loss = F.cross_entropy(model(source, target).mT, labels)
        expect(step or loss < math.log(vocabulary) + 1.5, "first-loss")
        expect(0.7 < spread < 1.3, "table-scale")
        if loss < 0.3:
            return True
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    raise LabError(SYMPTOMS["cannot-overfit"])


def observe_batches(answer: Any, pairs: list[Any], budget: int) -> bool:
    def read(seed: int) -> list[list[Any]]:
        groups = []
        for batch in answer(pairs, budget, seed):
            if [getattr(x, "dtype", None) for x in batch] != [torch.long] * 3:
                raise LabError("A batch is three tensors of integers.")
            expect(BOS not in batch[2], "labels-not-shifted")
            size = max(x.numel() for x in batch)
            expect(len(batch[0]) == 1 or size <= budget, "over-budget")
            groups.append([*zip(*(x.tolist() for x in batch), strict=True)])
        return groups

    def unpadded(row: list[int]) -> list[int]:
        return row[: len(row) - row.count(PAD)]

    first = read(0)
    rows = sorted([*map(unpadded, row)] for group in first for row in group)
    wanted = sorted([[*s, EOS], [BOS, *t], [*t, EOS]] for s, t in pairs)
    expect(len(rows) == len(wanted), "pairs-lost")
    expect(rows == wanted, "target-shift")
    if len(pairs) > 100:
        needed = sum(max(map(len, row)) for row in wanted) / budget
        expect(len(first) < 1.25 * needed, "wasted-padding")
        expect(read(0) == first, "not-seeded")
        widths = [max(map(len, group[0])) for group in first]
        in_order = widths in (sorted(widths), sorted(widths)[::-1])
        expect(len(set(widths)) == 1 or not in_order, "not-shuffled")
        other = sorted(map(sorted, read(1)))
        expect(other != sorted(map(sorted, first)), "not-shuffled")
    return True


def _pairs(source: Tensor, target: Tensor) -> list[list[int]]:
    """Each row's source and target ids, without the padding."""
    rows = torch.cat([source, target], dim=1).tolist()
    return [[token for token in row if token != PAD] for row in rows]


class _Spy(nn.Module):
    """A table of next tokens, which watches how it is trained."""

    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.zeros(10, 10))
        self.table.register_hook(self.before_adding)
        self.seen: list[list[list[int]]] = []  # the pairs of each batch
        self.backward_passes = 0  # for the newest batch
        self.rates: list[float] = []

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        expect(self.training, "eval-mode")
        # A batch may come in parts, whose gradients are accumulated.
        if not self.seen or len(self.seen[-1]) >= len(SOURCE):
            self.seen.append([])
            self.backward_passes = 0
        self.seen[-1] += _pairs(source, target)
        expect(source.device == self.table.device, "batch-on-cpu")
        logits = 20 * self.table[target]
        logits.register_hook(
            lambda grad: expect(not grad[target == PAD].any(), "pad-in-loss")
        )
        return logits

    def before_adding(self, _: Tensor) -> None:
        old = self.table.grad
        cleared = old is None or not old.any()
        if self.backward_passes:
            expect(not cleared, "gradients-lost")
        else:
            expect(cleared, "gradients-accumulate")
        self.backward_passes += 1

    def before_step(self, optimiser: Any, *_: Any) -> None:
        grad = self.table.grad
        expect(grad is None or grad.norm() < 1.001, "not-clipped")
        self.rates.append(float(optimiser.param_groups[0]["lr"]))


def observe_loop(answer: Any, steps: int, peak: float) -> bool:
    target = torch.tensor([[BOS, 4, 5, 6], [BOS, 4, PAD, PAD]])
    labels = torch.tensor([[4, 5, 6, EOS], [4, 5, PAD, PAD]])
    batches = [(SOURCE + step % 2, target, labels) for step in range(steps)]
    model = _Spy().eval()
    with register_optimizer_step_pre_hook(model.before_step):
        losses = answer(model, batches, peak)
    fed = [sorted(_pairs(*batch[:2])) for batch in batches]
    shown, rates = [sorted(pairs) for pairs in model.seen], model.rates
    expect(shown == fed and len(rates) == steps, "steps-miscounted")
    if not (
        max(rates[0], rates[-1]) < peak / 2
        and 0.95 < max(rates) / peak < 1.001
        and min(rates[1:-1]) > 0 <= min(rates)
    ):
        seen = f"{rates[0]:.3g}, {max(rates):.3g} and {rates[-1]:.3g}"
        raise LabError(
            f"{SYMPTOMS['no-schedule']} Your first, highest and last were "
            f"{seen}."
        )
    listed = isinstance(losses, list) and len(losses) == steps
    expect(listed and abs(losses[0] - math.log(10)) < 1e-3, "loss-misreported")
    chances = (20 * model.table[target[0]]).softmax(-1)
    expect(chances[range(4), target[0]].min() < 0.5, "loss-against-target")
    expect(chances[range(4), labels[0]].min() > 0.5, "nothing-learned")
    expect(losses[-1] < 1.3, "softmax-before-loss")
    works_on_gpu("batch-on-cpu", answer, _Spy(), batches, peak)
    return True


class _Products(TorchFunctionMode):
    """Counts roughly, but far more quickly than torch's FlopCounterMode.

    Only products with a weight matrix count as work. Those of attention do
    not, so that a cache may have a fixed size and a mask.
    """

    NAMES = ("linear", "matmul", "__matmul__", "einsum", "mm", "bmm", "addmm")
    work = calls = 0

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **kwargs or {})
        if func.__name__ in self.NAMES:
            self.calls += 1
            factors = float_tensors(args)
            if any(x.dim() < 3 or type(x) is nn.Parameter for x in factors):
                self.work += result.numel() * factors[0].size(-1)
        return result


def cost(function: Callable[..., Any], *arguments: Any) -> tuple[int, int]:
    """The work of a call's matrix products, and how many there are."""
    with _Products() as products:
        function(*arguments)
    return products.work, products.calls


def loaded_by(answer: Any, sizes: dict, weights: dict) -> tuple[Any, Any]:
    """The learner's model with our weights, and their function to run it."""
    both = answer()
    if not isinstance(both, tuple | list) or list(map(callable, both)) != [
        1,
        1,
    ]:
        raise LabError("Return your two functions, without calling them.")
    return both[0](sizes, weights).eval().requires_grad_(False), both[1]


def observe_steps(answer: Any, sizes: dict, weights: dict) -> Tensor:
    model, stepwise = loaded_by(answer, sizes, weights)
    target = torch.cat([TARGET[:, :4], SOURCE[:, :3]], dim=1).repeat(1, 2)
    logits = stepwise(model, SOURCE, target)
    if isinstance(logits, Tensor) and same(logits, model(SOURCE, target)):
        flops, calls = cost(stepwise, model, SOURCE, target)
        whole_flops, whole_calls = cost(model, SOURCE, target)
        expect(flops < 1.5 * whole_flops, "no-cache")
        expect(calls > 2 * whole_calls, "all-at-once")
        model, _ = loaded_by(answer, sizes, weights)
        works_on_gpu("decoding-on-cpu", stepwise, model, SOURCE, TARGET[:, :3])
    return logits


def observe_search(
    answer: Any,
    sizes: dict,
    weights: dict,
    source: Tensor,
    limits: Tensor,
    beam: int,
    alpha: float,
) -> list[list[int]]:
    model, search = loaded_by(answer, sizes, weights)
    found = search(model, source, limits, beam, alpha)
    if limits.tolist() == [16]:  # this case's model never chooses to end
        flops, calls = cost(search, model, source, limits, beam, alpha)
        three = source.repeat(3, 1), limits.repeat(3) // 2
        more_flops, more_calls = cost(search, model, *three, beam, alpha)
        expect(more_calls < calls, "not-batched")
        expect(flops < 2.4 * more_flops / 3, "no-cache")
        model, _ = loaded_by(answer, sizes, weights)
        works_on_gpu("decoding-on-cpu", search, model, *three, beam, alpha)
    return found
