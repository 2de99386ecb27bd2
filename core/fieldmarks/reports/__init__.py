"""What leaves Fieldmarks about one class: arrays, or an HTML report."""
