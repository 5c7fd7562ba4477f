import functools
import os
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import toys
from scene import Scene


@pytest.fixture(autouse=True, scope="session")
def leaks_count_in_commands():
    """Under tools/test --sanitize, Python has the runtime preloaded and ignores its own leaks."""
    if "libasan" in os.environ.get("LD_PRELOAD", ""):
        del os.environ["LD_PRELOAD"]
        os.environ["ASAN_OPTIONS"] += ":detect_leaks=1"


@pytest.fixture
def libraries_may_leak(monkeypatch):
    """cuDNN does, and so does HDF5 after a failed write."""
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path, toys.images(12), toys.toy("toy_relu"), toys.toy("toy_smooth", seed=1))


@pytest.fixture
def mirror_answers():
    """The statuses and headers that the mirror sends before any file."""
    return []


@pytest.fixture
def mirror(scene, mirror_answers):
    """The variables that make `rap fetch nips2017` take the scene's images."""

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            if not mirror_answers:
                return super().do_GET()
            status, headers = mirror_answers.pop()
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            return self.end_headers()

    handler = functools.partial(Quiet, directory=scene.data)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield {"RAP_NIPS2017_URL": f"http://127.0.0.1:{server.server_port}", "no_proxy": "*"}
        server.shutdown()
