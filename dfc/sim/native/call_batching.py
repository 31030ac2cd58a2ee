"""List scheduling of a block's nodes, so that calls to the same block come together."""

import heapq
from collections import defaultdict
from collections.abc import Container, Iterator

from dfc.ir import Graph


def in_batches(graph: Graph, batched: Container[Graph]) -> Iterator[list[int]]:
    """Yields the nodes in topological order: each alone, but calls to a `batched` block together.

    Calls wait while anything else is ready. Then the one with most calls after it goes first.
    """
    calls = {index for index, node in graph.find("call") if node["block"] in batched}
    readers: list[list[int]] = [[] for _ in graph.nodes]
    urgency = [0] * len(graph.nodes)
    for index, node in reversed(list(enumerate(graph.nodes))):
        urgency[index] += index in calls
        for arg in node.args:
            readers[arg].append(index)
            urgency[arg] = max(urgency[arg], urgency[index])
    missing = [len(node.args) for node in graph.nodes]
    ready = [index for index, count in enumerate(missing) if not count]
    waiting: dict[Graph, list[int]] = defaultdict(list)
    while ready or waiting:
        if not ready:
            batch = waiting.pop(max(waiting, key=lambda b: max(urgency[i] for i in waiting[b])))
        elif (index := heapq.heappop(ready)) in calls:
            waiting[graph[index]["block"]].append(index)
            continue
        else:
            batch = [index]
        yield batch
        for reader in (reader for index in batch for reader in readers[index]):
            missing[reader] -= 1
            if not missing[reader]:
                heapq.heappush(ready, reader)
