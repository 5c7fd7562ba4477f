"""Downloads from a mock hub on loopback, whose large files lie on a second server."""

import fcntl
import hashlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest
from huggingface_hub import hf_hub_download, scan_cache_dir

from command import command_line, config_of, rap, refusal, run

COMMIT, LATER = "c0ffee" * 6 + "abcd", "1" * 40
VARIABLES = """HF_HUB_CACHE HUGGINGFACE_HUB_CACHE HF_HUB_OFFLINE TRANSFORMERS_OFFLINE HF_TOKEN HF_PROFILE
HUGGING_FACE_HUB_TOKEN HF_TOKEN_PATH HF_HUB_DISABLE_IMPLICIT_TOKEN HF_HUB_DISABLE_SYMLINKS"""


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
        hub.on_request(self)
        if hub.answers and hub.answers[-1][0] == self.command:
            return self.reply(*hub.answers.pop()[1:])
        if self.server is hub.mirror:
            return self.reply(308, {"Location": hub.address(hub.front) + self.path})
        if self.path.startswith("/old/name/"):
            return self.reply(307, {"Location": self.path.replace("/old/name/", "/owner/toy/")})
        if self.server is hub.store:
            return self.send_file(hub, hub.served)
        if not self.path.startswith(("/owner/toy/", "/timm/resnet18.tv_in1k/")):
            return self.reply(401, {"X-Error-Code": "RepoNotFound"})
        revision = unquote(self.path.split("/")[4])
        commit = hub.branches.get(revision, revision if hub.knows_commits else None)
        if commit not in hub.commits:
            return self.reply(404, {"X-Error-Code": "RevisionNotFound"})
        data = hub.commits[commit][name]
        if name == "config.json":
            tag = hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
            return self.reply(200, {"X-Repo-Commit": commit, "ETag": f'W/"{tag}"'}, data)
        tag, location = hashlib.sha256(data).hexdigest(), f"{hub.address(hub.store)}/{name}"
        return self.reply(
            302,
            {
                "X-Repo-Commit": commit,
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
        self.served, self.branches = self.files["model.safetensors"], {"main": COMMIT}
        config = json.loads(self.files["config.json"])
        config["pretrained_cfg"]["mean"] = [0.25] * 3
        self.commits = {
            COMMIT: self.files,
            LATER: self.files | {"config.json": json.dumps(config).encode()},
        }
        self.requests, self.answers, self.on_request = [], [], lambda _: None
        self.cut_once, self.honours_range, self.knows_commits = False, True, True
        self.servers = [ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(3)]
        self.front, self.store, self.mirror = self.servers
        for server in self.servers:
            server.hub = self
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.cache = scene.folder / "hf" / "hub"
        self.env = {
            "HF_ENDPOINT": self.address(self.front) + "/",
            "HF_HOME": self.cache.parent,
            "no_proxy": "*",
        }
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

    def surrogate(self, name="owner/toy", **variables):
        """What a result records of the model."""
        self.scene.output.unlink(missing_ok=True)
        rap(*self.command(name), env=self.env | variables)
        return config_of(self.scene.output)["surrogates"][0]

    def start(self):
        variables = os.environ | {name: str(value) for name, value in self.env.items()}
        return subprocess.Popen(
            command_line("fetch", "owner/toy"), env=variables, stderr=subprocess.PIPE, text=True
        )

    def blob(self):
        return (
            self.cache
            / "models--owner--toy"
            / "blobs"
            / hashlib.sha256(self.files["model.safetensors"]).hexdigest()
        )


@pytest.fixture
def hub(scene, monkeypatch):
    for name in VARIABLES.split():
        monkeypatch.delenv(name, raising=False)
    hub = Hub(scene)
    yield hub
    for server in hub.servers:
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


def ask_the_library(expression, variables, folder):
    script = f"from huggingface_hub import constants, hf_hub_download, utils; print({expression})"
    variables = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.check_output(
        [sys.executable, "-c", script], env=variables, cwd=folder, text=True
    ).strip()


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"HF_TOKEN": " from-variable\r\n", "HUGGING_FACE_HUB_TOKEN": "older"},
        {"HUGGING_FACE_HUB_TOKEN": "older"},
        {"HF_TOKEN_PATH": "$HF_HOME/other"},
        {"HF_PROFILE": "work", "HF_TOKEN": "from-variable"},
        {"HF_HUB_DISABLE_IMPLICIT_TOKEN": "true", "HF_TOKEN": "from-variable"},
    ],
    ids=" ".join,
)
def test_the_librarys_token_goes_to_the_hub_and_nowhere_else(hub, scene, variables):
    hub.cache.parent.mkdir()
    (hub.cache.parent / "token").write_text("long" * 500 + "\n")
    (hub.cache.parent / "other").write_text("from-other-file")
    (hub.cache.parent / "stored_tokens").write_text(
        "[oauth-worker]\nhf_token = no\n\n[oauth-work]\nhf_token = from-profile\n"
    )
    variables = hub.env | variables
    rap("fetch", "old/name", env=variables)
    sent = {(on_store, str(headers.get("Authorization"))) for on_store, _, headers in hub.requests}
    expected = ask_the_library(
        "utils.build_hf_headers().get('authorization')", variables, scene.folder
    )
    assert sent == {(False, expected), (True, "None")}


@pytest.mark.parametrize(
    "variables",
    [
        {"HF_HOME": "~/tilde"},
        {"HF_HOME": "${HOME}/a/$PLACE-$NOT_SET/${NOT_SET}$", "PLACE": "b c"},
        {"HUGGINGFACE_HUB_CACHE": "~/older"},
        {"HUGGINGFACE_HUB_CACHE": "~/older", "HF_HUB_CACHE": "$HOME/newer"},
    ],
    ids=" ".join,
)
def test_the_cache_is_where_the_library_has_it(hub, scene, variables):
    variables = hub.env | {"HOME": scene.folder / "home"} | variables
    rap("fetch", "owner/toy", env=variables, cwd=scene.folder)
    expected = ask_the_library("constants.HF_HUB_CACHE", variables, scene.folder)
    assert [str(path.parent.parent) for path in scene.folder.rglob("snapshots")] == [expected]


def test_a_cache_without_links(hub):
    rap("fetch", "owner/toy", env=hub.env | {"HF_HUB_DISABLE_SYMLINKS": 1})
    assert not any(path.is_symlink() for path in hub.cache.rglob("*"))
    assert next(hub.cache.rglob("model.safetensors")).read_bytes() == hub.served


def test_a_mirror_may_redirect_to_another_host_which_gets_no_token(hub):
    tokens = set()
    hub.on_request = lambda r: tokens.add((r.server, r.headers["Authorization"]))
    model = hub.surrogate(HF_ENDPOINT=hub.address(hub.mirror), HF_TOKEN="secret")
    assert model["sha256"] == hub.blob().name
    assert tokens == {(hub.mirror, "Bearer secret"), (hub.front, None), (hub.store, None)}


@pytest.mark.parametrize(
    ("method", "headers", "seconds"),
    [
        ("HEAD", {"RateLimit": '"api";r=7;t=200, "resolvers";r=0;t=1', "Retry-After": 99}, 2),
        ("GET", {"Retry-After": 1}, 2),
        ("GET", {"Retry-After": "Thu, 01 Jan 2015 00:00:00 GMT"}, 1),
    ],
)
def test_a_rate_limit_is_waited_out(hub, method, headers, seconds):
    moments = []
    hub.answers = [(method, 429, headers)]
    hub.on_request = lambda r: r.command == method and moments.append(time.monotonic())
    done = run("fetch", "owner/toy", env=hub.env)
    assert done.returncode == 0 and f"waiting {seconds} s" in done.stderr
    assert moments[1] - moments[0] >= seconds


def test_a_long_wait_can_be_interrupted_and_an_endless_one_is_refused(hub):
    hub.answers = [("HEAD", 429, {"RateLimit": '"resolvers";r=0;t=299'})]
    with hub.start() as process:
        assert "waiting 300 s" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "interrupted" in process.stderr.read()
    assert len(hub.requests) == 1
    hub.answers = [("HEAD", 429, {"Retry-After": 7200})]
    assert "120 minutes" in refusal("fetch", "owner/toy", env=hub.env, status=1)


def test_all_files_come_from_one_commit_though_the_branch_moves_between_them(hub):
    hub.on_request = lambda r: r.command == "GET" and hub.branches.update(main=LATER)
    hub.commits[LATER]["model.safetensors"] = b"other weights"
    model = hub.surrogate()
    assert (model["source"], model["sha256"]) == (f"owner/toy@{COMMIT}", hub.blob().name)


def test_a_name_keeps_its_commit_when_the_library_refreshes_the_cache(hub):
    first = hub.surrogate()
    hub.branches["main"] = LATER
    for name in hub.files:
        ask_the_library(f"hf_hub_download('owner/toy', '{name}')", hub.env, hub.scene.folder)
    assert (hub.blob().parents[1] / "refs/main").read_text() == LATER
    assert hub.surrogate() == first
    scan = scan_cache_dir(hub.cache)
    assert not scan.warnings and all(r.refs for repo in scan.repos for r in repo.revisions)
    (hub.blob().parents[1] / "refs/pinned-by-rap/main").unlink()
    assert hub.surrogate()["mean"] == [0.25] * 3


@pytest.mark.parametrize("name", [f"owner/toy@{LATER}", "owner/toy@refs/pr/1", "resnet18@v2"])
def test_a_revision_is_fetched_and_then_found_offline(hub, name):
    hub.branches |= {"refs/pr/1": LATER, "v2": LATER}
    model = hub.surrogate(name)
    assert model["mean"] == [0.25] * 3 and model["source"].endswith(f"@{LATER}")
    assert hub.surrogate(name, HF_HUB_OFFLINE=1) == model
    assert hub.surrogate(name.split("@")[0])["source"].endswith(f"@{COMMIT}")


@pytest.mark.parametrize("revision", ["", "../x", "a/../../b", "/a", "a b"])
def test_a_revision_cannot_be_a_path(hub, revision):
    assert "must follow the @" in refusal("fetch", f"owner/toy@{revision}", env=hub.env)


def test_a_mirror_that_knows_only_branches_serves_the_same_commit_or_none(hub):
    hub.knows_commits = False
    assert hub.surrogate()["source"] == f"owner/toy@{COMMIT}"
    hub.blob().unlink()
    hub.branches["main"] = LATER
    assert f"offers the commit {LATER}" in refusal("fetch", "owner/toy", env=hub.env, status=1)


def test_two_downloads_at_once_need_no_lock(hub):
    """Removing the lock's file gives each process a lock of its own, as on two nodes."""
    both = threading.Barrier(2, timeout=60)
    asked = threading.Event()
    hub.on_request = lambda r: r.server is hub.store and (asked.set(), both.wait())
    with hub.start() as first:
        asked.wait()
        next(hub.cache.rglob(f"{hub.blob().name}.lock")).unlink()
        with hub.start() as second:
            assert (first.stderr.read(), second.stderr.read()) == ("", "")
    assert [path.read_bytes() for path in hub.blob().parent.glob(hub.blob().name + "*")] == [
        hub.served
    ]


def test_a_wait_for_another_process_can_be_interrupted(hub):
    lock = hub.cache / ".locks/models--owner--toy" / f"{hub.blob().name}.lock"
    lock.parent.mkdir(parents=True)
    with lock.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        with hub.start() as process:
            assert "waiting for another process" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            assert "interrupted" in process.stderr.read()


def test_the_next_command_resumes_a_download(hub):
    hub.cut_once = True
    hub.on_request = lambda r: "Range" in r.headers and hub.answers.append(("GET", 404, {}))
    refusal("fetch", "owner/toy", env=hub.env)
    hub.on_request, hub.requests = lambda _: None, []
    rap("fetch", "owner/toy", env=hub.env)
    assert [headers["Range"] for on_store, _, headers in hub.requests if on_store] == [
        "bytes=1000-"
    ]


@pytest.mark.parametrize("honours_range", [True, False])
def test_a_broken_transfer_and_a_busy_hub_are_retried(hub, honours_range):
    hub.cut_once, hub.honours_range = True, honours_range
    hub.answers = [("HEAD", 503, {})] if honours_range else []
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
    hub.branches["main"] = "../../elsewhere"
    hub.commits["../../elsewhere"] = hub.files
    assert "no valid hash and commit" in refusal(*hub.command(), env=hub.env, status=1)
    assert not hub.cache.exists()


def test_a_missing_repository_and_offline_mode_are_named(hub):
    assert "HTTP 401 RepoNotFound" in refusal(*hub.command("owner/absent"), env=hub.env)
    hub.requests.clear()
    for variable in ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"):
        assert variable in refusal(*hub.command(), env=hub.env | {variable: "Yes"})
    assert hub.requests == []
