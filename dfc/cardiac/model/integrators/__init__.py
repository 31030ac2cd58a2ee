"""The integration methods, which turn a model's equations into one time step."""
