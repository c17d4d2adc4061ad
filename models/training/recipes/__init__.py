"""How each kind of model is built, fed and scored in training."""
