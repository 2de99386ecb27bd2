"""Training a cue out of a model, and judging whether it is gone."""
