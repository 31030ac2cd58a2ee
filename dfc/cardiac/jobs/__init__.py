"""What a tissue engine is given, and what it gives back."""
