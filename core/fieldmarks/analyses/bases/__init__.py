"""Concept bases of a study: stored activations, learning, labelling and exploring."""
