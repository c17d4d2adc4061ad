"""Networks, and the differentiable steps that are exported with them."""
