"""10. A sum at one token a tick: each stage of the adder's loop keeps a partial sum."""

import dfc

FLOAT, COUNT = dfc.dfeFloat(8, 24), dfc.dfeUInt(32)


@dfc.kernel
def partial(k):
    loop = k.autoloop("loop")
    earlier = k.feedback(FLOAT)
    total = earlier + k.input("x", FLOAT)
    earlier.connect(total.offset(-loop))
    last_round = k.counter() + loop.stream(COUNT) >= k.scalar("length", COUNT)
    k.output("sums", total, enable=last_round)


@dfc.kernel
def gather(k):
    loop = k.autoloop("loop")
    turn = k.counter(loop) == 0
    earlier = k.feedback(FLOAT)
    total = earlier + k.input("sums", FLOAT, enable=turn)
    earlier.connect(total.offset(-loop))
    k.scalar_output("sum", total, enable=turn)


fast_sum = dfc.Manager("fast_sum")
first = fast_sum.add(partial, {"x": fast_sum.input("x", FLOAT)})
fast_sum.add(gather, {"sums": first["sums"]})

if __name__ == "__main__":
    result = dfc.compile(fast_sum).run({"x": range(1, 27)}, scalars={"partial.length": 26})
    print(result["gather.sum"])
