"""Design-space exploration, and populations of models."""
