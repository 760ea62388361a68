"""JoeyNMT's own trainer and search, on text that we have cut into pieces."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from joeynmt.config import parse_global_args
from joeynmt.prediction import predict, prepare
from joeynmt.training import TrainManager

from transformer_lab.data.batches import Example
from transformer_lab.data.tokenizer import Tokenizer
from transformer_lab.models import Transformer, TransformerConfig

# Our names for the Transformer's parts, and JoeyNMT's.
_NAMES = {
    "encoder_norm": "encoder.layer_norm",
    "decoder_norm": "decoder.layer_norm",
    ".query.": ".q_layer.",
    ".key.": ".k_layer.",
    ".value.": ".v_layer.",
    ".output.": ".output_layer.",
    "cross_attention": "src_trg_att",
    "expand": "pwff_layer.0",
    "shrink": "pwff_layer.3",
    ".gain": ".weight",
}
_IN_LAYERS = {
    "encoder": {
        "self_attention": "src_src_att",
        "residuals.0.norm": "layer_norm",
        "residuals.1.norm": "feed_forward.layer_norm",
    },
    "decoder": {
        "self_attention": "trg_trg_att",
        "residuals.0.norm": "x_layer_norm",
        "residuals.1.norm": "dec_layer_norm",
        "residuals.2.norm": "feed_forward.layer_norm",
    },
}


def _stack(c: TransformerConfig, layers: int) -> dict[str, Any]:
    return {
        "type": "transformer",
        "num_layers": layers,
        "num_heads": c.heads,
        "embeddings": {"embedding_dim": c.width, "scale": True},
        "hidden_size": c.width,
        "ff_size": c.hidden,
        "dropout": c.dropout,
        "layer_norm": "pre",
    }


class Joey:
    def __init__(
        self,
        config: TransformerConfig,
        tokenizer: Tokenizer,
        examples: Sequence[Example],
        batch_tokens: int,
        folder: Path,
    ) -> None:
        self.pieces = tokenizer.pieces(range(len(tokenizer)))
        (folder / "pieces").write_text("\n".join(self.pieces[4:]), "utf-8")
        data: dict[str, Any] = {
            "dataset_type": "plain",
            "train": str(folder / "text"),
            "dev": str(folder / "text"),
        }
        for i, side in enumerate(("src", "trg")):
            lines = [" ".join(tokenizer.pieces(e[i])) for e in examples]
            (folder / f"text.{side}").write_text("\n".join(lines), "utf-8")
            data[side] = {
                "lang": side,
                "level": "word",
                "voc_file": str(folder / "pieces"),
            }
        settings = {
            "name": "benchmark",
            "model_dir": str(folder),
            "use_cuda": False,
            "data": data,
            "training": {
                "optimizer": "adamw",
                "learning_rate": 0.001,
                "scheduling": "warmupinversesquareroot",
                "label_smoothing": 0.1,
                "clip_grad_norm": 1.0,
                "batch_type": "token",
                "batch_size": batch_tokens,
                "epochs": 1,
                "validation_freq": 10**6,
                "eval_metrics": ["bleu"],
            },
            "testing": {"beam_size": 5, "beam_alpha": 0.0, "batch_size": 64},
            "model": {
                "tied_embeddings": True,
                "tied_softmax": True,
                "encoder": _stack(config, config.encoder_layers),
                "decoder": _stack(config, config.decoder_layers),
            },
        }
        self.args = parse_global_args(settings, mode="train")
        self.model, self.train, self.dev, _ = prepare(self.args, 0, "train")

    def tokens_a_second(self) -> float:
        """Train for one epoch, counting real target tokens."""
        a = self.args
        trainer = TrainManager(
            model=self.model,
            model_dir=a.model_dir,
            device=a.device,
            n_gpu=0,
            rank=0,
            num_workers=0,
            autocast=a.autocast,
            seed=0,
            train_args=a.train,
            dev_args=a.test,
        )
        trainer._validate = trainer._save_checkpoint = lambda *_, **__: None
        before = time.perf_counter()
        trainer.train_and_validate(self.train, self.dev)
        return trainer.stats.total_tokens / (time.perf_counter() - before)

    @torch.no_grad()
    def adopt(self, ours: Transformer) -> None:
        """Take our weights, so that both search for the same translations."""
        theirs = dict(self.model.named_parameters())
        for name, weights in ours.named_parameters():
            side = name.partition(".")[0]
            renames = {"embedding": "src_embed.lut"}
            if side in _IN_LAYERS:
                renames = {f"{side}.": f"{side}.layers.", **_IN_LAYERS[side]}
            for old, new in (renames | _NAMES).items():
                name = name.replace(old, new)
            theirs.pop(name).copy_(weights)
        assert not theirs, f"not copied: {list(theirs)}"
        table = self.model.src_embed.lut.weight
        table[[0, 1]] = table[
            [1, 0]
        ]  # its PAD and UNK are the other way round

    def search(self) -> list[list[int]]:
        """Translate the examples' sources with a beam of 5."""
        self.dev.has_trg = False
        a = self.args
        found = predict(
            self.model, self.dev, a.device, 0, args=a.test, autocast=a.autocast
        )
        ids = {piece: token for token, piece in enumerate(self.pieces)}
        return [[ids[p] for p in row if p != "</s>"] for row in found[3]]
