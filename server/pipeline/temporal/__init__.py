"""Denoising across frames. Here is what `short` and `long` windows share."""
