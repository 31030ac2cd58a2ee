"""Short runs of a cell or a cable, for the searches above this package."""
