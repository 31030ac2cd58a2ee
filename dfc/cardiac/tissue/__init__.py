"""A tissue as the user describes it: a model on a grid, with diffusion, regions and meshes."""
