"""The helper package of the Transformer Lab course."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from transformer_lab.exercises import check, translate_with
    from transformer_lab.translator import Translator

__version__ = "0.2.0"
__all__ = ["Translator", "check", "translate_with"]

_HOMES = {
    "Translator": "translator",
    "check": "exercises",
    "translate_with": "exercises",
}


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, and `--help` should not wait for it.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
