"""The real-time rig: locks a core to the wall clock, and brings its signals out on pins."""

import math
from fractions import Fraction

from amaranth.hdl import Cat, Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import Out

from dfc.backends.verilog.ports import WORD, StreamField
from dfc.fpga.gateware import CoreInstance, axi_members, fractional_divider, pin_members, to_verilog
from dfc.fpga.realtime.plan import INPUTS, LOAD, SENSED, STROBE_SECONDS, RealtimePlan


class Rig(wiring.Component):
    """The core `top` behind its real-time pins. It needs a reset before each run.

    It counts time in pulses of `reference`, of which there are `hertz` in a second. It never makes
    the core wait, so it drops and counts the samples that the host has no room for.
    """

    def __init__(self, top: str, plan: RealtimePlan, hertz: Fraction, reference: Value) -> None:
        self._top, self._plan, self._hertz, self._reference = top, plan, hertz, reference
        # In pulses. One more allows for their phase, and both strobes must fit in a step.
        wanted, room = math.ceil(STROBE_SECONDS * hertz) + 1, plan.step_seconds * hertz // 4
        self._strobe = max(min(wanted, room), 1)
        own = {"irq": Out(1), "dropped": Out(WORD)}
        super().__init__({**axi_members(plan.host_ports), **own, **pin_members(plan.pins)})

    def elaborate(self, platform: object) -> Module:
        m, ports = Module(), self._plan.ports
        m.submodules.core = core = CoreInstance(self._top, ports)
        for name in axi_members(self._plan.host_ports):
            if name != ports.outputs[SENSED].prefix:
                wiring.connect(m, wiring.flipped(getattr(self, name)), getattr(core, name))
        self._drive(m, core, self._steps(m, getattr(core, ports.inputs[LOAD].prefix)))
        sampling = self._sense(m, getattr(core, ports.outputs[SENSED].prefix))
        m.d.sync += self.irq.eq(core.irq & ~sampling)
        return m

    def _steps(self, m: Module, load: wiring.PureInterface) -> Value:
        """Gives a pulse as each step begins. The first step lasts until the state is loaded."""
        begun, loaded = Signal(), Signal()
        m.d.sync += begun.eq(begun | load.tvalid)
        m.d.sync += loaded.eq(loaded | load.tvalid & load.tready & load.tlast)
        period = self._plan.step_seconds * self._hertz
        timer = fractional_divider(m, self._reference, period, loaded)
        begins, reads = timer | load.tvalid & ~begun, Signal()
        left = self._countdown(m, begins, self._strobe)
        m.d.sync += [reads.eq(begins), self.step.eq(begins | left.any())]
        return reads

    def _countdown(self, m: Module, start: Value, references: int) -> Signal:
        left = Signal(range(references + 1))
        with m.If(start):
            m.d.sync += left.eq(references)
        with m.Elif(self._reference & left.any()):
            m.d.sync += left.eq(left - 1)
        return left

    def _drive(self, m: Module, core: CoreInstance, step: Value) -> None:
        """Gives the core a token from the trigger pins, and one from the inputs, at each step."""
        plan = self._plan
        values: dict[str, list[Value]] = {plan.trigger_name: [Signal()]}
        if plan.triggers:
            level, seen = Signal(plan.triggers), Signal(plan.triggers)
            m.submodules.synchroniser = FFSynchronizer(getattr(self, plan.trigger_name), level)
            # A pulse that ends within a step still triggers the next.
            earlier = Signal(plan.triggers)
            m.d.sync += [earlier.eq(level), seen.eq(seen | level & ~earlier)]
            with m.If(step):
                m.d.sync += seen.eq(0)
            values[plan.trigger_name] = list(level | seen)
        if plan.inputs:
            values[INPUTS] = [getattr(self, pin.name) for pin in plan.input_pins]
        for label, fields in values.items():
            stream = plan.ports.inputs[label]
            port = getattr(core, stream.prefix)
            m.d.sync += port.tvalid.eq(step | port.tvalid & ~port.tready)
            with m.If(step):
                for field, value in zip(stream.fields, fields, strict=True):
                    m.d.sync += _bits(port.tdata, field).eq(value)

    def _sense(self, m: Module, sensed: wiring.PureInterface) -> Value:
        """Drives the output pins and the host's samples from the core's sensed tokens.

        Gives whether the packet of samples, or the last strobe, is still on its way out.
        """
        plan = self._plan
        fields = plan.split([_bits(sensed.tdata, f) for f in plan.ports.outputs[SENSED].fields])
        arrived = sensed.tvalid & sensed.tkeep[0]
        m.d.comb += sensed.tready.eq(1)
        left = self._countdown(m, arrived, 2 * self._strobe)
        m.d.sync += self.fresh.eq(left.any() & (left <= self._strobe) & ~arrived)
        with m.If(arrived):
            m.d.sync += getattr(self, plan.level_name).eq(Cat(fields.levels))
            for pin, values in zip(plan.output_pins, fields.outputs, strict=True):
                m.d.sync += getattr(self, pin.name).eq(values[0])

        sample = getattr(self, plan.ports.outputs[SENSED].prefix)
        lost, closing = Signal(), Signal()
        due = arrived & fields.due
        m.d.sync += [lost.eq(due & sample.tvalid), self.dropped.eq(self.dropped + lost)]
        with m.If(~sample.tvalid):
            # The last sample may be dropped, so a null transfer ends the packet.
            m.d.sync += [sample.tdata.eq(sensed.tdata), sample.tvalid.eq(due | closing)]
            m.d.sync += [sample.tkeep.eq(due.replicate(len(sample.tkeep))), sample.tlast.eq(~due)]
            m.d.sync += closing.eq(0)
        with m.Elif(sample.tready):
            m.d.sync += sample.tvalid.eq(0)
        with m.If(sensed.tvalid & sensed.tlast):
            m.d.sync += closing.eq(1)
        return closing | sample.tvalid | left.any() | self.fresh


def rig_name(top: str) -> str:
    return f"{top}__realtime"


def rig_verilog(top: str, plan: RealtimePlan, clock_mhz: float) -> str:
    """The rig as a module for a user's own design, where it counts time in clocks."""
    return to_verilog(Rig(top, plan, Fraction(str(clock_mhz)) * 10**6, Const(1)), rig_name(top))


def _bits(data: Value, field: StreamField) -> Value:
    return data[8 * field.offset :][: field.format.width]
