import numpy as np
import pytest

from dfc.backends import maxj
from tests.backends.maxj.card import Card
from tests.examples.twelve import CASES

pytestmark = pytest.mark.xdist_group("maxj")


@pytest.mark.parametrize("number", CASES)
def test_the_host_prints_the_published_answer(server, number):
    case = CASES[number]
    design = case.design("max5c")
    card = Card.of(server, design)
    inputs = design._kernel_inputs(
        case.streams, *map(case.options.get, ("scalars", "memories", "ticks"))
    )
    done = card.execute(maxj.job_text(card.ports, inputs))
    assert done.returncode == 0, done.stderr
    lines = [line.split() for line in done.stdout.splitlines()]
    for label, answer in case.answers.items():
        printed = [float(line[2]) for line in lines if line[1] == label.replace(".", "_")]
        assert printed == np.ravel(answer).tolist()
    assert card.execute(card.files["job.txt"]).stdout.startswith("ticks 16\n")
