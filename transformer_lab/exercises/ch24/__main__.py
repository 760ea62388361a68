"""Train the one-file translator."""

from transformer_lab.exercises.ch24.tiny_translator import main

main()
