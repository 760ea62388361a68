"""One loop that trains every model, and the recipes that it follows."""

from transformer_lab.training.loop import train
from transformer_lab.training.progress import History, validation_loss
from transformer_lab.training.recipes import RECIPES
from transformer_lab.training.run import train_translator
from transformer_lab.training.settings import Settings

__all__ = [
    "RECIPES",
    "History",
    "Settings",
    "train",
    "train_translator",
    "validation_loss",
]
