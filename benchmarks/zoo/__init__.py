"""Small models with known flaws, and sound ones, on real photos: the truth that the audit is measured by."""
