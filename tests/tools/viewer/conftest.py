import shutil
import threading

import pytest

from dfc.tools.viewer.server import Server

BROWSERS = ("chromium", "chromium-browser", "google-chrome")


@pytest.fixture
def serve():
    servers = []

    def start(scene):
        servers.append(Server(scene))
        threading.Thread(target=servers[-1].serve_forever, args=[0.02], daemon=True).start()
        return servers[-1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        pytest.skip(f"the page's tests need one of {', '.join(BROWSERS)} on PATH")
    with sync_playwright() as playwright:
        # SwiftShader draws without a graphics card.
        chromium = playwright.chromium.launch(
            executable_path=path, args=["--enable-unsafe-swiftshader"]
        )
        yield chromium
        chromium.close()
