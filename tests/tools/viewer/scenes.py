"""Small things to show, and a client for their server."""

import json
from contextlib import closing
from functools import cache
from http.client import HTTPConnection
from itertools import permutations, product

import numpy as np

import dfc
from dfc.tools.viewer.heart_scene import HeartScene
from tests.cardiac.sim.small import leak

EXACT = {"dt": 0.125, "method": "euler", "precision": dfc.dfeFloat(8, 24), "target": "generic"}


def block(side=10, **options):
    """A cube of `side` mm, with a point at each whole place."""
    points = np.array(list(product(range(side + 1), repeat=3)), float)
    strides = [(side + 1) ** 2, side + 1, 1]
    corners = np.flatnonzero(points.max(axis=1) < side)
    paths = [np.cumsum([0, *order]) for order in permutations(strides)]
    tetrahedra = (corners[:, None, None] + paths).reshape(-1, 4)
    return dfc.Mesh(points, tetrahedra, tags=np.where(points[:, 0] < side / 2, 7, 9), **options)


def heart(**options):
    return HeartScene(dfc.Automaton(block(**options)), "block")


@cache
def leaky_design(shape=(6, 8), mask=None):
    """Independent cells, whose v starts at 1 and loses dt / tau of itself on each step."""
    options = {} if mask is None else {"mask": np.reshape(mask, shape)}
    tissue = dfc.Tissue(leak(), shape, stimuli=[], **options)
    return dfc.compile(tissue, runtime={"tau": (1, 16)}, **EXACT)


def ramp_run(shape=(4, 6), **options):
    """A run of 10 ms in which `clock` is each cell's number plus the time."""
    numbers = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    tissue = dfc.Tissue(leak(), shape, stimuli=[])
    options = {"sample": 0.5, "record": ["clock"], "initial": {"clock": numbers}} | options
    return dfc.simulate(tissue, duration=10, dt=0.125, method="euler", **options)


def ask(server, path, body=None, **headers):
    """The status and the body of the answer to a GET or, with a body, a POST."""
    with closing(HTTPConnection(*server.server_address, timeout=120)) as connection:
        method = "GET" if body is None else "POST"
        connection.request(method, path, body, {"Content-Type": "application/json"} | headers)
        answer = connection.getresponse()
        return answer.status, answer.read()


def post(server, path, request):
    status, body = ask(server, path, json.dumps(request))
    assert status == 200, body
    at = 4 + int.from_bytes(body[:4], "little")
    answer, arrays = json.loads(body[4:at])
    for name, kind, size in arrays:
        answer[name] = np.frombuffer(body[at : at + size], kind)
        at += size
    return answer
