"""What sample frames show about a camera, and whether they fit its description."""
