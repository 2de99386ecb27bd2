"""What leaves Fieldmarks as a file: arrays, an HTML report, or a whole study."""
