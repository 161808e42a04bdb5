"""The Transformer block, the networks built from it, and their weights."""
