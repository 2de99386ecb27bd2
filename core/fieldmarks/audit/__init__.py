"""Tests of a whole model, one to a file, and the findings that they share."""
