"""Scores models, always through the serving pipeline."""
