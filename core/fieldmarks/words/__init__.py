"""Regions of photos in words, by an image-text encoder."""
