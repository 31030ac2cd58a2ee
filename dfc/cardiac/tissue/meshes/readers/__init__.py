"""A reader for each mesh format. `by_suffix.py` chooses among them."""
