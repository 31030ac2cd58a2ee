import pytest

import dfc
from dfc.tools.viewer import server as serving
from tests.tools.viewer.scenes import ask, heart, post

STEP = '{"do": "advance", "steps": 1}'


@pytest.fixture
def server(serve):
    return serve(heart(side=2))


def test_it_listens_on_loopback_and_serves_only_the_page(server):
    assert server.server_address[0] == "127.0.0.1"
    assert b"<title>dfc view" in ask(server, "/?paused")[1]
    assert b"class Stage" in ask(server, "/stage.js")[1]
    for path in ("/../server.py", "/%2e%2e/server.py", "/page/main.js", "/act"):
        assert ask(server, path)[0] == 404


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example:{port}"},
        {"Host": "127.0.0.1.other.example:{port}"},
        {"Host": "other.example:{port}", "Origin": "http://other.example:{port}"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_other_sites_can_neither_look_nor_act(server, headers):
    headers = {name: text.format(port=server.server_port) for name, text in headers.items()}
    assert ask(server, "/", **headers)[0] == ask(server, "/act", STEP, **headers)[0] == 403
    assert server.scene.time == 0


def test_the_page_may_act_under_either_name_but_a_form_may_not(server):
    for host in server.hosts:
        assert ask(server, "/act", STEP, Host=host, Origin=f"http://{host}")[0] == 200
    assert ask(server, "/act", STEP, **{"Content-Type": "text/plain"})[0] == 403
    assert server.scene.time == 2


def test_a_request_that_cannot_be_read_is_refused(server):
    for body in ("", "[1]", "{", "[" * 5000):
        assert ask(server, "/act", body)[0] == 400
    assert ask(server, "/act", STEP, **{"Content-Length": "99999999"})[0] == 400
    assert ask(server, "/geometry", '{"box": [1]}') == (400, b"The cuts must be 6 numbers.")


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ({"do": "dance"}, "does not know"),
        ({"do": "advance", "steps": 10**9}, "from 1 to 100,000"),
        ({"do": "set", "name": "span", "value": 0}, "goes from 1 to 500"),
        ({"do": "set", "name": "span", "value": float("nan")}, "finite"),
        ({"do": "set", "name": ["span"], "value": 1}, "no slider"),
        ({"do": "click", "tool": "excite", "place": [0, "a", 0]}, "finite"),
        ({"do": "colour", "name": "plaid"}, "wave, regions"),
    ],
)
def test_a_refused_action_changes_nothing(server, action, message):
    frame = post(server, "/act", action)
    assert message in frame["error"]
    assert (frame["time"], frame["values"]["span"], frame["colouring"]) == (0, 200, "wave")


def test_a_port_in_use_is_an_error(server):
    with pytest.raises(dfc.DfcError, match="Choose another --http-port"):
        serving.Server(server.scene, server.server_port)
