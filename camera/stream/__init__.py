"""What client and server agree on for a stream: its frames, settings and readout."""
