"""Training batches, a module for each kind of model."""
