"""A study as one file that opens elsewhere, without the model or the photos."""
