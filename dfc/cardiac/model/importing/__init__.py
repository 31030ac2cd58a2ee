"""The stages between a model file and a `Model`. `loading.py` calls them in order."""
