"""Training pairs, synthesised from photos and simulated sensors."""
