"""What the three commands share: printing, errors, and the flags that describe a camera."""
