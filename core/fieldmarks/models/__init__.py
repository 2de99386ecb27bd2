"""Architectures, checkpoints and the names of a model's outputs."""
