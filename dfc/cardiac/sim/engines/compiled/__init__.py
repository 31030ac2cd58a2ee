"""The stepping loop that the compiled tissue engines share."""
