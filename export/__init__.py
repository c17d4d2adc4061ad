"""A torch module in, a checked model folder out."""
