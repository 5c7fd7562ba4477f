import base64
import io
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image
from scipy import stats
from skimage import metrics

import sweeps
import toys
from command import rap, read, run
from reports import Page, numbers, sweep
from toys import Images

HOSTILE = "=1+1<img src=x onerror=a()>\\input{x}%&_^~$|[`'\""


@pytest.fixture
def wide(scene):
    """Enough images, and a budget at which some attacks fail."""
    scene.data = toys.save_dataset(scene.folder / "more", toys.images(60))
    return scene


@pytest.mark.parametrize("seeds", [[0], [0, 1, 2]])
def test_intervals_and_paired_tests_are_scipys(wide, seeds):
    grid = {"method": ["di", "di+rap"], "seed": seeds}
    folder = sweep(
        wide,
        "--no-label-check",
        grid=grid,
        targeted=True,
        iterations=2,
        victims=[wide.surrogate_folder],
    )
    paths = [path for _, path in sweeps.cells(folder)]
    shape = (2, len(seeds), 60)
    success = np.reshape(
        [read(p, "victims/0/prediction") == read(p, "target") for p in paths], shape
    )
    margin = np.reshape([read(p, "victims/0/margin") for p in paths], shape).astype(float)
    tables = Page(folder).tables

    (row,) = tables["Paired differences"][1:]
    expected = []
    for values, scale in ((success, 100), (margin, 1)):
        before, after = scale * values.mean(1)
        test = stats.ttest_rel(after, before)
        expected += [(after - before).mean(), *test.confidence_interval(), test.pvalue]
    if len(seeds) == 1:
        gained, lost = (success[1] > success[0]).sum(), (success[1] < success[0]).sum()
        expected[3] = stats.binomtest(int(gained), int(gained + lost)).pvalue
    ours = numbers(row[3:])
    assert ours[:3] == pytest.approx(expected[:3], abs=0.051)
    assert ours[4:7] == pytest.approx(expected[4:7], abs=0.0051)
    assert ours[3::4] == pytest.approx(expected[3::4], rel=0.051, abs=0)

    details = dict(zip(*tables["Details"][:2], strict=True))
    assert details["Success %"] == f"{100 * success[0].mean():.1f}*"
    if len(seeds) > 1:
        assert details["SD"] == f"{100 * success[0].mean(1).std(ddof=1):.1f}"
    for cell, successes in zip(sweeps.rows(folder), success.reshape(-1, 60), strict=True):
        wilson = stats.binomtest(int(successes.sum()), 60).proportion_ci(method="wilson")
        assert (float(cell["ci95_low"]), float(cell["ci95_high"])) == pytest.approx(
            wilson, abs=1e-9
        )


def test_distortion_is_scikit_images(scene):
    data = toys.save_dataset(scene.folder / "oblong", toys.images(3, 21, 34))
    rap(*scene.attack("--eps", "5/255", data=data))
    clean, adversarial = read(scene.output, "clean"), read(scene.output, "adversarial")
    ssim = [
        metrics.structural_similarity(a, b, channel_axis=2)
        for a, b in zip(clean, adversarial, strict=True)
    ]
    assert read(scene.output, "ssim") == pytest.approx(ssim, abs=1e-6)
    change = (adversarial.astype(float) - clean).reshape(3, -1)
    (row,) = sweeps.rows(scene.output)
    assert numbers(row[key] for key in ("linf", "l2", "psnr", "ssim")) == pytest.approx(
        [
            5,
            np.linalg.norm(change / 255, axis=1).mean(),
            metrics.peak_signal_noise_ratio(clean, adversarial),
            np.mean(ssim),
        ]
    )


def test_the_papers_layout_has_its_figures_beside_ours(scene):
    surrogate, victim = scene.surrogate_folder, scene.victim_folder
    (scene.folder / "paper.csv").write_text(
        "Our title\nTable;Goal;Surrogate;Method;Victim;Success_Percent\n"
        f"one;untargeted;{surrogate};DI+mi+ti+rap;{victim};12.3\n"
        f"two;untargeted;{surrogate};mtdi;{victim};45.6\none;targeted;{surrogate};mtdi;{victim};7.8\n"
    )
    grid = {"method": ["mtdi+rap-ls", "mtdi", "mtdi+rap", "admix"]}
    folder = sweep(
        scene,
        grid=grid,
        reference="paper.csv",
        table="one",
        victims=[victim, surrogate],
        eps="1/255",
    )
    rates = [f"{100 * float(row['success_rate']):.1f}" for row in sweeps.rows(folder)]
    assert Page(folder).tables["Success, %"] == [
        ["Method", str(victim), str(surrogate)],
        [
            "mtdi",
            " / ".join(rates[i] for i in (2, 4, 0)),
            " / ".join(rates[i] + "*" for i in (3, 5, 1)),
        ],
        ["mtdi (paper)", "\u2013 / 12.3 / \u2013", "\u2013 / \u2013 / \u2013"],
        ["admix", rates[6], rates[7] + "*"],
    ]


def test_a_partial_sweep_names_what_is_missing(scene):
    folder = sweep(scene, "--shard", "1/2", grid={"eps": ["1/255", "2/255"]})
    tables = Page(folder).tables
    assert tables["Missing"][1:] == [["eps=1/255", "its attack"]]
    assert len(tables["Details"]) == 2
    assert "eps=1/255 lacks its attack" in run("report", folder, "--format", "csv").stderr


def test_the_page_has_its_plots_and_the_runs_own_pictures(scene):
    grid = {"rap.eps": ["2/255", "8/255"], "rap.steps": [1, 2, 3]}
    folder = sweep(
        scene,
        grid=grid,
        snapshots=[1, 2],
        surrogate="random:toy_relu",
        victims="random:toy_smooth",
        targeted=True,
    )
    page = Page(folder)
    assert {"Success over the grid, %", "Success against iteration", "Success against cost"} <= set(
        page.texts
    )
    assert "image-0 is tench (0), and the target is electric ray (5)." in page.texts
    picture = np.array(Image.open(io.BytesIO(base64.b64decode(page.images[0].split(",")[1]))))
    assert np.array_equal(picture[:, :32], scene.images.pixels[0])
    assert any(
        np.array_equal(picture[:, -32:], read(path, "adversarial")[0])
        for _, path in sweeps.cells(folder)
    )
    assert not page.tags & {"script", "link"}


def test_hostile_names_stay_text(scene):
    images = Images(scene.images.pixels[:2], ["=<script>a()", "b"], [0, 1], [2, 3])
    scene.data = toys.save_dataset(scene.folder / "odd", images)
    shutil.copytree(scene.victim_folder, scene.folder / HOSTILE)
    grid = {"surrogate": [HOSTILE], "eps": ["1/255", "2/255"], "step": ["1/255", "2/255"]}
    folder = scene.folder / "out"
    rap(
        "sweep",
        sweeps.toy_sweep(scene, title=HOSTILE, victims=HOSTILE, grid=grid),
        "-o",
        folder,
        cwd=scene.folder,
    )

    page = Page(folder)
    assert page.tables["Success, %"][0] == ["Method", HOSTILE]
    assert "script" not in page.tags
    assert all(source.startswith("data:image/png") for source in page.images)
    row = sweeps.rows(folder)[0]
    assert row["name"] == row["surrogate"] == "'" + HOSTILE
    assert not re.search(r"(?<!\\)[<`\[]", rap("report", folder, "--format", "markdown"))

    rap("report", folder, "-o", scene.folder / "report.tex")
    assert "\\input" not in (scene.folder / "report.tex").read_text()
    if shutil.which("pdflatex"):
        document = r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}\input{report}\end{document}"
        subprocess.run(
            ["pdflatex", "-halt-on-error", "-draftmode", document],
            cwd=scene.folder,
            check=True,
            stdin=subprocess.DEVNULL,
        )
