"""A compiled design: running it, checking it, and its folder."""
