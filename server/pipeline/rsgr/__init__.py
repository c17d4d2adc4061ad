"""Restoring global-shutter video: the physics first, then a network to finish."""
