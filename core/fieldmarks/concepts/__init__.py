"""Maps → components → concepts."""
