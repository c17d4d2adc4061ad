"""Simulated scenes, and the sensors that film them, with every source of noise."""
