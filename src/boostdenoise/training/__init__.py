"""Supervised training of the U-Transformer and of the refiner's starting weights."""
