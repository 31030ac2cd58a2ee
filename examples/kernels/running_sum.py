"""9. An addition takes several clocks, so a running sum takes one token in each loop latency."""

import dfc

FLOAT = dfc.dfeFloat(8, 24)


@dfc.kernel
def running_sum(k):
    loop = k.autoloop("loop")
    turn = k.counter(loop) == 0
    earlier = k.feedback(FLOAT)
    total = earlier + k.input("x", FLOAT, enable=turn)
    earlier.connect(total.offset(-loop))
    k.output("sum", total, enable=turn)


if __name__ == "__main__":
    print(dfc.compile(running_sum).run({"x": [1, 2, 3]})["sum"])
