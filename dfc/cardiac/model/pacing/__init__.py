"""A model file's stimulus and initial state as data, which can follow its parameters."""
