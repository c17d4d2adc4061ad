"""Measures a camera from dark frames and flats, in constant memory."""
