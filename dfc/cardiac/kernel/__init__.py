"""A tissue as a kernel in the stream language, and the host's side of that kernel."""
