import sweeps
from command import rap, refusal, run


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
