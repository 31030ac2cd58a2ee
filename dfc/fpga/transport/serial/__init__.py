"""The serial link: stop-and-wait frames over a UART, at the host and on the board."""
