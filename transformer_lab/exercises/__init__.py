"""One module of exercises for each chapter, and what they are written with."""

from transformer_lab.checking import Convention, Exercise, Mistake, find

__all__ = ["Convention", "Exercise", "Mistake", "find"]
