"""A compiled engine on a GPU: its step is translated to C, and each thread takes one cell."""
