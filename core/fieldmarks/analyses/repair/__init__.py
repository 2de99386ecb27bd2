"""A study's repair, its proof, and the corrected data set."""
