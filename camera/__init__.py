"""What cameras deliver, in numpy: layouts, packings, exposure, noise and files."""
