"""Downloads from a mock hub on loopback, whose large files lie on a second server."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import hf_hub_download

from command import config_of, rap, refusal

COMMIT = "c0ffee" * 6 + "abcd"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        hub, name = self.server.hub, self.path.rsplit("/", 1)[1]
        hub.requests.append((self.server is hub.store, self.command, dict(self.headers)))
        if hub.statuses:
            return self.reply(hub.statuses.pop(), {})
        if self.path.startswith("/old/name/"):
            return self.reply(307, {"Location": self.path.replace("/old/name/", "/owner/toy/")})
        if self.server is hub.store:
            return self.send_file(hub, hub.served)
        if not self.path.startswith("/owner/toy/resolve/main/"):
            return self.reply(401, {"X-Error-Code": "RepoNotFound"})
        data = hub.files[name]
        if name == "config.json":
            tag = hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
            return self.reply(200, {"X-Repo-Commit": hub.commit, "ETag": f'W/"{tag}"'}, data)
        tag, location = hashlib.sha256(data).hexdigest(), f"{hub.address(hub.store)}/{name}"
        return self.reply(
            302,
            {
                "X-Repo-Commit": hub.commit,
                "X-Linked-Etag": f'"{tag}"',
                "X-Linked-Size": len(data),
                "Location": location,
            },
        )

    def send_file(self, hub, data):
        if hub.cut_once:
            hub.cut_once = False
            return self.reply(200, {"Content-Length": len(data)}, data[:1000])
        if "Range" in self.headers and hub.honours_range:
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            return self.reply(
                206, {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"}, data[start:]
            )
        return self.reply(200, {}, data)


class Hub:
    def __init__(self, scene):
        self.files = {path.name: path.read_bytes() for path in scene.surrogate_folder.iterdir()}
        self.served, self.commit = self.files["model.safetensors"], COMMIT
        self.requests, self.statuses, self.cut_once, self.honours_range = [], [], False, True
        self.front, self.store = (ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2))
        for server in (self.front, self.store):
            server.hub = self
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.cache = scene.folder / "hf" / "hub"
        self.env = {
            "HF_ENDPOINT": self.address(self.front) + "/",
            "HF_HOME": self.cache.parent,
            "no_proxy": "*",
        }
        self.env |= {"HF_HUB_CACHE": "", "HF_HUB_OFFLINE": "", "HF_TOKEN": ""}
        self.scene = scene

    def address(self, server):
        return f"http://127.0.0.1:{server.server_port}"

    def command(self, name="owner/toy"):
        return (
            "attack",
            self.scene.data,
            "-o",
            self.scene.output,
            "--surrogate",
            name,
            "--method",
            "fgsm",
        )

    def blob(self):
        return (
            self.cache
            / "models--owner--toy"
            / "blobs"
            / hashlib.sha256(self.files["model.safetensors"]).hexdigest()
        )


@pytest.fixture
def hub(scene):
    hub = Hub(scene)
    yield hub
    for server in (hub.front, hub.store):
        server.shutdown()
        server.server_close()


def test_a_download_lands_in_the_standard_cache_and_is_made_once(hub, scene):
    rap(*hub.command(), env=hub.env)
    for name, data in hub.files.items():
        with open(
            hf_hub_download("owner/toy", name, cache_dir=hub.cache, local_files_only=True), "rb"
        ) as file:
            assert file.read() == data
    assert config_of(scene.output)["surrogates"][0]["sha256"] == hub.blob().name
    hub.requests.clear()
    rap(*hub.command(), env=hub.env)
    assert hub.requests == []


@pytest.mark.parametrize("source", ["variable", "file"])
def test_the_token_goes_to_the_hub_and_nowhere_else(hub, source):
    hub.cache.parent.mkdir()
    (hub.cache.parent / "token").write_text("from-file\n")
    rap(
        *hub.command("old/name"),
        env=hub.env | {"HF_TOKEN": "from-variable" if source == "variable" else ""},
    )
    sent = {(on_store, headers.get("Authorization")) for on_store, _, headers in hub.requests}
    assert sent == {(False, f"Bearer from-{source}"), (True, None)}


@pytest.mark.parametrize("honours_range", [True, False])
def test_a_broken_transfer_and_a_busy_hub_are_retried(hub, honours_range):
    hub.cut_once, hub.honours_range, hub.statuses = (
        True,
        honours_range,
        [503] if honours_range else [],
    )
    rap(*hub.command(), env=hub.env)
    assert any(headers.get("Range") == "bytes=1000-" for _, _, headers in hub.requests)
    assert hub.blob().read_bytes() == hub.served


def test_a_download_with_the_wrong_hash_is_not_kept(hub):
    hub.served = hub.served[:-1] + bytes([hub.served[-1] ^ 1])
    assert "does not match its hash" in refusal(*hub.command(), env=hub.env, status=1)
    assert list(hub.blob().parent.glob(hub.blob().name + "*")) == []


def test_a_cached_file_that_has_rotted_is_named_and_can_be_fetched_again(hub):
    rap(*hub.command(), env=hub.env)
    hub.blob().write_bytes(hub.served[:-1] + bytes([hub.served[-1] ^ 1]))
    assert f"{hub.blob()} does not match its hash" in refusal(*hub.command(), env=hub.env)
    hub.blob().unlink()
    rap(*hub.command(), env=hub.env)


def test_a_commit_that_is_not_a_hash_never_becomes_a_path(hub):
    hub.commit = "../../elsewhere"
    assert "no valid hash and commit" in refusal(*hub.command(), env=hub.env, status=1)
    assert not hub.cache.exists()


def test_a_missing_repository_and_offline_mode_are_named(hub):
    assert "HTTP 401 RepoNotFound" in refusal(*hub.command("owner/absent"), env=hub.env)
    hub.requests.clear()
    assert "HF_HUB_OFFLINE" in refusal(*hub.command(), env=hub.env | {"HF_HUB_OFFLINE": "Yes"})
    assert hub.requests == []
