"""Restoring global-shutter frames from a rolling shutter with global reset."""
