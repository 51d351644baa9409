"""Photos and rasters as named bands with valid pixels and a ground size."""
