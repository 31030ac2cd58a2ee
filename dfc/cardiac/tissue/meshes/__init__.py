"""Tetrahedral meshes: reading, generating, refining and voxelising them."""
