"""Cell models: their equations, their files, and one step of their integration."""
