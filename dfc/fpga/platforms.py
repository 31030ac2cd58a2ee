"""What an Amaranth platform says of a board: its oscillator and its pins."""

import pkgutil
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cache
from typing import TYPE_CHECKING

from dfc.fpga.pins import Led, Pad
from dfc.util.errors import BuildError

if TYPE_CHECKING:
    from amaranth.build import Resource


class Platform:
    """Reads the Amaranth platform "module:Class", and raises `BuildError` for what it lacks."""

    def __init__(self, name: str) -> None:
        self.name = name
        try:
            self.amaranth = pkgutil.resolve_name(name)()
            plugs = self.amaranth.connectors.values()
        except Exception as error:  # it is the user's code, and may raise anything
            raise BuildError(
                f"Cannot make the board's platform {name!r} ({type(error).__name__}: {error}). "
                'Name an installed Amaranth platform, as "module:Class".'
            ) from error
        self._connectors = dict(pin for plug in plugs for pin in plug)

    @property
    def device(self) -> str:
        """The FPGA's name, or nothing for a platform that gives none."""
        return str(getattr(self.amaranth, "device", ""))

    @property
    def oscillator_mhz(self) -> Fraction:
        return Fraction(round(self._oscillator().clock.frequency), 10**6)

    def oscillator_pad(self, port: str, *, differential: bool) -> Pad:
        """The default clock's pad. With `differential`, a pair is placed by its positive pin."""
        resource = self._oscillator()
        pins = resource.ios[0]
        if hasattr(pins, "p") and not differential:
            raise self._refused("has a differential clock", "Use a single-ended one")
        return self._pad(port, getattr(pins, "p", pins).names[0], resource.attrs)

    def pads(
        self,
        bits: Sequence[str],
        resource: str,
        signal: str | None,
        remedy: str,
        *,
        invert: bool = False,
    ) -> list[Pad]:
        """The pads of a resource's signal, for those bits of the top module's ports.

        `signal` is None for a resource that has only pins. `invert` says that the signal is
        expected to be active low.
        """
        found = self.amaranth.resources.get((resource, 0))
        parts = [x for x in (found.ios if found else ()) if getattr(x, "name", None) == signal]
        if not parts:
            wanted = f" with a signal {signal!r}" if signal else ""
            raise self._refused(f"has no resource {resource!r}{wanted}", remedy)
        part = parts[0] if signal else found
        pins, name = part.ios[0], f"{resource}.{signal}" if signal else resource
        if len(getattr(pins, "names", ())) != len(bits) or pins.invert != invert:
            expected = f"{len(bits)}-bit, single-ended and active {'low' if invert else 'high'}"
            raise self._refused(f"has a {name} that is not {expected}", remedy)
        attributes = {**found.attrs, **part.attrs}
        return [self._pad(bit, x, attributes) for bit, x in zip(bits, pins.names, strict=True)]

    def leds(self) -> list[Led]:
        """The plain LEDs in order, and then the green of each RGB one."""
        found = []
        for (kind, number), resource in sorted(self.amaranth.resources.items()):
            if kind not in ("led", "rgb_led"):
                continue
            name, part = f"LED {number}", resource
            if kind == "rgb_led":
                name, part = f"RGB {name}", next(x for x in resource.ios if x.name == "g")
            pins = part.ios[0]
            if len(getattr(pins, "names", ())) == 1:
                pad = self._pad(name, pins.names[0], {**resource.attrs, **part.attrs})
                found.append(Led(name, pad.site, pad.attributes, pins.invert))
        return found

    def connector_sites(self) -> list[str]:
        """The sites on all connectors, each once, though one connector may lead to another."""
        return list(dict.fromkeys(map(self._site, self._connectors)))

    def _oscillator(self) -> "Resource":
        resource = self.amaranth.resources.get((self.amaranth.default_clk, 0))
        if resource is None or resource.clock is None:
            raise self._refused(
                "has no oscillator on a pin as its default_clk",
                "Name a resource that has a Clock: one inside the chip is too rough for the link",
            )
        return resource

    def _pad(self, port: str, pin: str, attributes: Mapping[str, object]) -> Pad:
        values = {x: v(self.amaranth) if callable(v) else v for x, v in attributes.items()}
        given = {name: value for name, value in values.items() if value is not None}
        return Pad(port, self._site(pin), given)

    def _site(self, name: str) -> str:
        """The package's pin, for one that may be named by its place on a connector."""
        seen = set()
        while ":" in name:
            if name not in self._connectors or name in seen:
                raise self._refused(f"uses the pin {name}, which no connector has", "Mend it")
            seen.add(name)
            name = self._connectors[name]
        return name

    def _refused(self, fault: str, remedy: str) -> BuildError:
        return BuildError(f"The board's platform {self.name} {fault}. {remedy}.")


find_platform = cache(Platform)
