"""Steps from readings to the signal that a network takes, in serving and training alike."""
