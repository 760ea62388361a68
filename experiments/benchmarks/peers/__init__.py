"""Driving JoeyNMT and CTranslate2 with our data and our weights."""
