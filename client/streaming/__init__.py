"""A stream of frames to a server and back, for grab loops and for clips."""
