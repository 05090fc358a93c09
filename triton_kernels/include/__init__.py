"""Device functions that both the lessons and the library use."""
