"""Denoising across frames: align the neighbours, average those that agree, then denoise."""
