"""The error of one run: that of its step, and that of its precision."""
