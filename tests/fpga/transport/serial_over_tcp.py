"""A transport as a board's author writes one: a UART whose other end is a TCP serial server."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace

import serial

from dfc.targets import SerialLink, find_target


class SerialOverTcp(SerialLink):
    name = "TCP link"
    port_form = "socket://HOST:PORT"

    def accepts(self, port):
        return port.startswith("socket://")

    def open(self, port):
        return serial.serial_for_url(port)

    @contextmanager
    def emulate(self, verilog, top, timebase, clock_mhz):
        with (
            super().emulate(verilog, top, timebase, clock_mhz) as terminal,
            serial.Serial(terminal, timeout=0) as uart,
            socket.create_server(("127.0.0.1", 0)) as server,
        ):
            stop = threading.Event()
            thread = threading.Thread(target=serve, args=(server, uart, stop))
            thread.start()
            try:
                yield f"socket://127.0.0.1:{server.getsockname()[1]}"
            finally:
                stop.set()
                thread.join()


def serve(server, uart, stop):
    """Stands in for the serial server: relays bytes between the UART and one host at a time."""
    while not stop.is_set():
        if select.select([server], [], [], 0.05)[0]:
            with server.accept()[0] as host, suppress(ConnectionError):
                while not stop.is_set():
                    if host in select.select([host, uart], [], [], 0.05)[0]:
                        if not (data := host.recv(4096)):
                            break
                        uart.write(data)
                    host.sendall(uart.read(4096))


# The registration. The ULX3S keeps its USB link, and gains one through the UART of its ESP32.
ulx3s = find_target("ulx3s-85f")
over_wifi = SerialOverTcp(baud=3_000_000, resource="esp32")
board = replace(ulx3s.board, link=over_wifi, other_links=(ulx3s.board.link,))
target = replace(ulx3s, name="ulx3s-wifi", board=board)
