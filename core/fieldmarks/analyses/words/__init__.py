"""Concepts and detectors in words."""
