"""The bit-packed records: the board's end in Amaranth's simulator, against the host's end."""

import numpy as np
import pytest
from amaranth.sim import Simulator

import dfc
from dfc.backends.verilog.ports import streams_of
from dfc.fpga.transport.record_queues import Collector
from dfc.fpga.transport.records import CLOCKS_A_GIVEN_TOKEN, OutputRecords, input_records
from dfc.ir.kernel_io import Wanted
from dfc.ir.values import pattern_dtype
from dfc.sim.verilator.packing import pack


def streams(**widths):
    return streams_of("m_axis", {x: [*map(dfc.dfeUInt, each)] for x, each in widths.items()})


def random_columns(stream, count, random):
    def column(format):
        numbers = [int.from_bytes(random.bytes(16)) % (1 << format.width) for _ in range(count)]
        return np.array(numbers, pattern_dtype(format))

    return [column(field.format) for field in stream.fields]


def collect(outputs, tokens, wanted, word_bytes, ready=1.0):
    """Gives the host's records, the bytes that travelled, and the clocks that they took."""
    records, data, clocks = OutputRecords(outputs, wanted, word_bytes), bytearray(), [0]
    collector, random = (
        Collector([*outputs.values()], 32 * word_bytes, word_bytes),
        np.random.default_rng(1),
    )

    def source(number, label):
        async def bench(sim):
            port, beats = getattr(collector, f"tokens{number}"), pack(outputs[label], tokens[label])
            await sim.tick().repeat(len(records.settings) + 4)
            # Odd outputs end with an empty beat, and the others with their last token.
            ends_empty = number % 2 or not len(beats)
            for n, beat in enumerate([*beats, *[None] * ends_empty]):
                sim.set(port.tdata, 0 if beat is None else int.from_bytes(beat, "little"))
                sim.set(port.tkeep, 0 if beat is None else 1)
                sim.set(port.tlast, n == len(beats) - 1 + ends_empty)
                sim.set(port.tvalid, 1)
                await sim.tick().until(port.tready)
                sim.set(port.tvalid, 0)
                sim.set(port.tdata, -1)
                await sim.tick()

        return bench

    async def host(sim):
        for address, value in records.settings:
            for signal, level in (("address", address), ("value", value), ("set", 1)):
                sim.set(getattr(collector, signal), level)
            await sim.tick()
        sim.set(collector.set, 0)
        while not sim.get(collector.done):
            sim.set(collector.words.ready, takes := random.random() < ready)
            if takes and sim.get(collector.words.valid):
                data.extend(sim.get(collector.words.payload).to_bytes(word_bytes, "little"))
            await sim.tick()
            clocks[0] += 1
            assert clocks[0] < 20_000

    simulator = Simulator(collector)
    simulator.add_clock(1e-8)
    for bench in (host, *(source(*each) for each in enumerate(outputs))):
        simulator.add_testbench(bench)
    simulator.run()
    records.take(data[:3])
    records.take(data[3:])
    return records, bytes(data), clocks[0]


@pytest.mark.parametrize("word_bytes", [1, 4])
def test_only_the_wanted_bits_travel(word_bytes):
    outputs, cycle = streams(y=[19, 7, 26] * 3), [[0, 3], [8], [1]]
    tokens = random_columns(outputs["y"], 14, np.random.default_rng(0))
    records, data, _ = collect(outputs, {"y": tokens}, {"y": Wanted(12, cycle)}, word_bytes, 0.3)

    sent = [(n, x) for n in range(14) for x in (cycle[n % 3] if n < 12 else range(9))]
    widths = [19, 7, 26] * 3
    bits = "".join(f"{tokens[x][n]:0{widths[x]}b}"[::-1] for n, x in sent) + "1"
    assert len(bits) == 4 * (19 + 19 + 26 + 7) + 2 * 156 + 1
    assert data == int(bits[::-1], 2).to_bytes(
        -(-len(bits) // 8 // word_bytes) * word_bytes, "little"
    )
    expected = [[tokens[x][n] if (n, x) in sent else 0 for n in range(14)] for x in range(9)]
    assert [column.tolist() for column in records.columns()["y"]] == expected


@pytest.mark.parametrize("word_bytes", [1, 4])
def test_several_outputs_share_the_words(word_bytes):
    outputs, random = streams(flag=[1], wide=[72, 33], none=[8]), np.random.default_rng(2)
    counts = {"flag": 21, "wide": 9, "none": 0}
    tokens = {x: random_columns(outputs[x], counts[x], random) for x in outputs}
    records, _, _ = collect(outputs, tokens, {}, word_bytes, 0.1)
    for label, columns in records.columns().items():
        assert [x.tolist() for x in columns] == [x.tolist() for x in tokens[label]]


def test_words_of_four_bytes_take_a_value_a_clock():
    outputs, wanted = streams(y=[24, 20] * 16), {"y": Wanted(20, [range(0, 32, 2)])}
    tokens = random_columns(outputs["y"], 20, np.random.default_rng(3))
    records, _, clocks = collect(outputs, {"y": tokens}, wanted, 4)
    assert 0 < clocks - 20 * (16 + CLOCKS_A_GIVEN_TOKEN) < 25
    np.testing.assert_array_equal(records.columns()["y"][::2], tokens[::2])


def test_a_list_that_does_not_fit_gives_way_to_the_fields_that_any_token_wants():
    outputs = streams(y=[8, 8, 8])
    short, long = (
        OutputRecords(outputs, {"y": Wanted(6000, [[0], [2]] * count)}, 1) for count in (200, 300)
    )
    assert (short.size({"y": 6000}), long.size({"y": 6000})) == (6000, 12000)


def test_many_tokens_are_decoded_across_blocks():
    outputs, values = streams(y=[19]), np.random.default_rng(4).integers(1 << 19, size=70_001)
    bits = np.append((values[:, None] >> np.arange(19) & 1).ravel(), 1)
    records = OutputRecords(outputs, {}, 1)
    records.take(np.packbits(bits, bitorder="little").tobytes())
    np.testing.assert_array_equal(records.columns()["y"][0], values)


@pytest.mark.parametrize(("data", "message"), [(b"", "did not end"), (b"\7\1", "within a token")])
def test_an_output_that_is_cut_short_is_an_error(data, message):
    records = OutputRecords(streams(y=[19]), {}, 1)
    records.take(data)
    with pytest.raises(dfc.DfcError, match=message):
        records.columns()


def test_an_inputs_fields_follow_one_another_bit_by_bit():
    stream = streams_of("s_axis", {"x": [dfc.dfeInt(3), dfc.dfeUInt(10), dfc.dfeUInt(3)]})["x"]
    columns = [np.array(x, np.uint64) for x in ([5, 5, 0], [0x201, 0x201, 0], [1, 1, 7])]
    first = (5 | 0x201 << 3 | 1 << 13).to_bytes(2, "little")
    assert input_records(stream, columns) == b"\5" + first + b"\1" + b"\7\0\xe0"
