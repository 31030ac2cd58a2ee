"""A script that prints LiteEth's PHY, MAC, ARP, IP and UDP logic as one Verilog module.

Its arguments are the module's name, "rgmii" or "mii", the MAC address, IP address and UDP port as
integers, and the stack's clock in hertz. Migen names signals by the call stack and by counters of
its own, so only a fresh process gives the same text each time.
"""

import sys
from types import SimpleNamespace

from liteeth.core import LiteEthUDPIPCore
from liteeth.phy.ecp5rgmii import LiteEthPHYRGMII
from liteeth.phy.mii import LiteEthPHYMII
from litex.build.lattice.common import lattice_ecp5_trellis_special_overrides
from litex.gen import LiteXModule
from litex.gen.fhdl.verilog import convert
from migen import ClockDomain, ClockDomainsRenamer, Signal
from migen.genlib.cdc import MultiReg
from migen.genlib.resetsync import AsyncResetSynchronizer


class ResetSynchroniser:
    """Lowers a reset synchroniser to two flip-flops that power up in reset, on any device."""

    @staticmethod
    def lower(special: AsyncResetSynchronizer) -> LiteXModule:
        module = LiteXModule()
        module.specials += MultiReg(special.async_reset, special.cd.rst, special.cd.name, reset=1)
        return module


class UdpCore(LiteXModule):
    """One UDP port, as a stream of 32-bit words each way in the domain of `stack_clk`."""

    def __init__(self, phy: str, mac: int, ip: int, udp_port: int, hertz: int) -> None:
        self.ios: set[Signal] = set()
        self.cd_sys = ClockDomain("sys")
        self.cd_oscillator = ClockDomain("oscillator", reset_less=True)
        self.comb += self.cd_sys.clk.eq(self.port("stack_clk"))
        self.comb += self.cd_oscillator.clk.eq(self.port("oscillator"))
        self.comb += self.port("reset").eq(self.cd_sys.rst)
        # The PHY gives no clock while it is in reset, so the oscillator times that.
        self.phy = ClockDomainsRenamer("oscillator")(self.rgmii() if phy == "rgmii" else self.mii())
        self.specials += AsyncResetSynchronizer(self.cd_sys, self.phy.crg.reset)
        self.stack = LiteEthUDPIPCore(
            self.phy, mac, ip, hertz, dw=32, with_icmp=False, with_ip_broadcast=False
        )
        self.mend_arp_cache()
        # The CRC's checker reports an error only with this, which a PHY of 8 bits leaves low.
        self.comb += self.phy.source.last_be.eq(self.phy.source.last)
        udp = self.stack.udp.crossbar.get_port(udp_port, dw=32)
        self.comb += [
            udp.source.ready.eq(1),
            self.port("in_valid").eq(udp.source.valid),
            self.port("in_data", 32).eq(udp.source.data),
            self.port("in_last").eq(udp.source.last),
            self.port("in_damaged").eq(udp.source.error != 0),
            self.port("in_ip", 32).eq(udp.source.ip_address),
            self.port("in_port", 16).eq(udp.source.src_port),
            udp.sink.valid.eq(self.port("out_valid")),
            self.port("out_ready").eq(udp.sink.ready),
            udp.sink.data.eq(self.port("out_data", 32)),
            udp.sink.last.eq(self.port("out_last")),
            udp.sink.last_be.eq(udp.sink.last << 3),
            udp.sink.length.eq(self.port("out_bytes", 16)),
            udp.sink.ip_address.eq(self.port("out_ip", 32)),
            udp.sink.dst_port.eq(self.port("out_port", 16)),
            udp.sink.src_port.eq(udp_port),
        ]

    def port(self, name: str, width: int = 1) -> Signal:
        """Adds a port to the module. It is an output if the module drives it."""
        signal = Signal(width, name_override=name)
        self.ios.add(signal)
        return signal

    def mend_arp_cache(self) -> None:
        """Holds the ARP cache's read address while it answers.

        LiteEth 2024.12 lets it fall to zero, so with two hosts one gets the other's frames.
        """
        cache = self.stack.arp.table.cache.fsm
        set_address = cache.actions["MEM_SEARCH"][0]
        cache.act("RESPONSE", set_address)

    def rgmii(self) -> LiteEthPHYRGMII:
        clocks, pads = self.pads("rx_ctl", "tx_ctl")
        # The PHY chip delays its receive clock, so the FPGA must not delay the data.
        return LiteEthPHYRGMII(clocks, pads, rx_delay=0, with_inband_status=False)

    def mii(self) -> LiteEthPHYMII:
        return LiteEthPHYMII(*self.pads("rx_dv", "tx_en"))

    def pads(self, rx_valid: str, tx_valid: str) -> tuple[SimpleNamespace, SimpleNamespace]:
        """The clocks and the other pins of a PHY, which has those names for its valid signals."""
        pins = {"rst_n": self.port("eth_reset_n")}
        for side, valid in (("rx", rx_valid), ("tx", tx_valid)):
            pins[valid] = self.port(f"eth_{side}_valid")
            pins[f"{side}_data"] = self.port(f"eth_{side}_data", 4)
        clocks = SimpleNamespace(rx=self.port("eth_rx_clk"), tx=self.port("eth_tx_clk"))
        return clocks, SimpleNamespace(**pins)


def main(name: str, phy: str, *numbers: str) -> None:
    core = UdpCore(phy, *map(int, numbers))
    lowering = lattice_ecp5_trellis_special_overrides if phy == "rgmii" else {}
    lowering = lowering | {AsyncResetSynchronizer: ResetSynchroniser}
    # One block for each signal lets a simulator order the logic, and not iterate over it.
    made = convert(core, core.ios, name, special_overrides=lowering, regular_comb=False)
    print(made.main_source)


if __name__ == "__main__":
    main(*sys.argv[1:])
