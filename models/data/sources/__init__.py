"""Real data on disk: photos, video, dark frames and filmed pairs."""
