"""A design's figures for people to read: in a terminal, and as a page with plots."""
