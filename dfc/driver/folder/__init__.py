"""A design's folder on disk. It deals in files and data, and knows no class of design."""
