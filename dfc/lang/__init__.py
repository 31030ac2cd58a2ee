"""The languages that users write hardware in: streams for a kernel, a manager to join them."""
