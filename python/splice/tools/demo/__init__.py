"""Models that the project generates, so that the demo needs no download."""
