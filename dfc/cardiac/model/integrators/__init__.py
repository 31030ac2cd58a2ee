"""The integration methods, which turn equations into one step."""
