"""Supervised training of the bundled networks."""
