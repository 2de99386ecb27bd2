"""What the user owns: a study's record, photos, notes, outlines and bases."""
