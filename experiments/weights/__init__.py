"""The weights that ship: their data, their training and their scores."""
