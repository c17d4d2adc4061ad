"""Long windows: only keyframes are merged and denoised, and the frames are made from those."""
