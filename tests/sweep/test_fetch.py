import json
import subprocess

import sweeps
from command import rap, refusal, run, summary


def files(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def test_the_images_arrive_whole_or_not_at_all(scene, mirror):
    copy, image = scene.folder / "copy", scene.data / "images" / "image-5.png"
    original = image.read_bytes()
    command = ("fetch", "nips2017", "-o", copy)
    image.unlink()
    assert "image-5.png: the server answered HTTP 404" in refusal(*command, env=mirror)
    image.write_text("<html>Please log in</html>")
    assert "not a PNG" in refusal(*command, env=mirror)
    assert len(files(copy)) == 6
    image.write_bytes(original)
    rap(*command, env=mirror)
    assert files(copy) == files(scene.data)


def list_tree(folder):
    """As GitHub's API does, with git's own hashes."""
    names = sorted(files(folder))
    hashes = subprocess.check_output(["git", "hash-object", *names], cwd=folder, text=True).split()
    tree = [
        {"path": f"dataset/{name}", "type": "blob", "sha": sha}
        for name, sha in zip(names, hashes, strict=True)
    ]
    (folder / "git-tree.json").write_text(json.dumps({"tree": tree, "truncated": False}))


def test_every_file_must_match_its_hash_in_the_commit(scene, mirror):
    copy = scene.folder / "copy"
    command = ("fetch", "nips2017", "-o", copy)
    assert "no hashes" in run("fetch", "nips2017", "-o", scene.folder / "bare", env=mirror).stderr
    list_tree(scene.data)
    genuine = files(scene.data)
    for name, other in (
        ("images.csv", (scene.data / "images.csv").read_bytes().replace(b"image-1,", b"image-77,")),
        ("images/image-5.png", (scene.data / "images/image-6.png").read_bytes()),
    ):
        original = (scene.data / name).read_bytes()
        (scene.data / name).write_bytes(other)
        assert f"{name}: it does not match its hash" in refusal(*command, env=mirror)
        assert not (copy / name).exists()
        (scene.data / name).write_bytes(original)
    rap(*command, env=mirror)
    assert files(copy) == genuine
    assert summary("eval", copy, "--victims", "random:toy_relu")["victims"][0]["n"] == 12

    (copy / name).write_bytes(other)
    assert f"move {copy / name} away" in refusal(*command, env=mirror)
    assert (copy / name).read_bytes() == other


def test_githubs_rate_limit_is_waited_out(scene, mirror, mirror_answers):
    mirror_answers += [(429, {"Retry-After": "0"})] * 4
    mirror_answers += [(403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1"})]
    done = run("fetch", "nips2017", "-o", scene.folder / "copy", env=mirror)
    assert done.stderr.count("waiting 1 s") == 5
    assert files(scene.folder / "copy") == files(scene.data)


def test_a_sweeps_models_are_all_looked_for(scene):
    offline = {"HF_HOME": scene.folder / "hub", "HF_HUB_OFFLINE": 1}
    assert "is ready" in rap("fetch", sweeps.toy_sweep(scene), env=offline)
    for settings in (
        {"victims": ["jpeg+resnet18"]},
        {"grid": {"surrogate": ["random:toy_relu", "resnet18"]}},
    ):
        assert "resnet18" in refusal("fetch", sweeps.toy_sweep(scene, **settings), env=offline)


def test_a_sweeps_protocol_decides_which_weights_are_fetched(tmp_path):
    file = sweeps.write(tmp_path / "sweep.yaml", surrogate="resnet50", protocol="transferattack")
    offline = {"HF_HUB_CACHE": tmp_path, "HF_HUB_OFFLINE": 1}
    assert "resnet50.tv2_in1k" in run("fetch", file, env=offline).stderr
