"""The built-in cell models. They use nothing that a user's own model cannot."""
