"""Windows of up to 7 frames: each frame is merged with its neighbours, then denoised."""
