"""What a run gives: the result, its file, and recordings that are larger than memory."""
