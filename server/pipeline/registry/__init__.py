"""The models: their folders, the devices that run them, and which one serves a frame."""
