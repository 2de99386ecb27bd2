"""Activations → basis → scores."""
