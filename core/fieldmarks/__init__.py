"""See the few visual concepts that an image classifier uses for each class."""
