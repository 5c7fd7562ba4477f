"""The pages on installing, building and the C library, in a fresh clone. Its builds are small: not
optimised, and for the CPU. tests/cuda/test_gpu_check.py packs the real one."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from PIL import Image

import toys
from built import BUILD
from command import rap, read
from pages import INSTALLING, ROOT, blocks, commands, fill_caches, shell

# What a node has: neither conda's folder nor this checkout's Python.
BARE = {"PATH": "/usr/bin:/bin", "PYTHONPATH": "", "LD_LIBRARY_PATH": "", "RAP_BUILD": ""}
ATTACK = "attack data --surrogate resnet18 --method mtdi+rap-ls --iterations 3 --set rap.start=1"
SCRIPT = """
import ssl, pandas, rap  # the first two load the system's OpenSSL and libstdc++
run = rap.attack("data", surrogate="resnet18", victims="resnet50", method="mtdi+rap-ls", iterations=3,
                 settings={"rap.start": 1}, output="python.h5")
assert len(run.table) == 1 and "site-packages" in rap.__file__
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The clone after all those examples, and a folder outside it with data and weights."""
    home = tmp_path_factory.mktemp("home")
    clone = home / "clone"
    shell(
        f"mkdir {clone}; git ls-files -coz --exclude-standard | tar --null --ignore-failed-read -T- -c | tar -xC {clone}",
        ROOT,
    )
    shell("git init -q; git add .; git -c user.name=test -c user.email=test commit -qm test", clone)
    (home / "small.cmake").write_text('set(RAP_CUDA OFF CACHE BOOL "")\n')
    toys.save_dataset(home / "data", toys.images(2))
    Image.fromarray(toys.pictures(1)[0]).save(clone / "photo.png")
    weights = fill_caches(home)
    del weights["XDG_CACHE_HOME"]  # which holds the conda environment

    conda = Path(shutil.which("patchelf")).parents[1]
    compiler = f"{conda}/bin/{os.uname().machine}-conda-linux-gnu-gcc"
    outside = [p for p in os.environ["PATH"].split(":") if "/rap/" not in p]
    small = BARE | weights | {"CMAKE_TOOLCHAIN_FILE": home / "small.cmake", "XZ_OPT": "-0 -T0"}
    small |= {"CMAKE_BUILD_TYPE": "None", "PIP_NO_COMPILE": "0"}
    site = {"PATH": f"{conda}/bin:/usr/bin:/bin", "CC": compiler, "CMAKE_PREFIX_PATH": conda}
    site |= {"LDFLAGS": f"-Wl,-rpath-link,{conda}/lib"}
    for page in INSTALLING:
        for language, text in blocks(f"docs/{page}"):
            if language == "cmake":
                header = "cmake_minimum_required(VERSION 3.16)\nproject(example C)\n"
                (clone / "docs" / "CMakeLists.txt").write_text(header + text)
                continue
            for line in commands(text):
                if line.startswith("tools/test"):  # which is running this
                    continue
                line = line.replace("~/", f"{home}/")
                path = {"PATH": ":".join([f"{home}/.local/bin", *outside])}
                shell(line, clone, **small | (site if line.startswith("cmake") else path))
    for made in ("rap", "dist"):
        shutil.move(clone / made, home)
    shutil.rmtree(clone / "build")
    rap(*ATTACK.split(), "-o", "expected.h5", cwd=home, env=weights)
    return home, BARE | weights


def agreement(home, name):
    """With the optimised build, whose sums may round otherwise."""
    return (read(home / name, "adversarial") == read(home / "expected.h5", "adversarial")).mean()


def loaded(program, home, variables):
    return re.findall(r"=> (/\S+)", shell(f"ldd {program}", home, **variables))


@pytest.mark.parametrize("program", ["rap/bin/rap", ".local/bin/rap", "clone/env/bin/rap"])
def test_the_archive_the_folder_and_the_git_url_attack_outside_the_checkout(home, program):
    home, variables = home
    (home / "run.h5").unlink(missing_ok=True)
    shell(f"{program} {ATTACK} -o run.h5", home, **variables)
    assert agreement(home, "run.h5") > 0.9


def test_the_wheel_attacks_from_the_systems_python(home):
    home, variables = home
    shell("clone/env/bin/pip install --force-reinstall --no-deps dist/*.whl", home, PYTHONPATH="")
    (home / "script.py").write_text(SCRIPT)
    shell("mv rap archive; clone/env/bin/python script.py; mv archive rap", home, **variables)
    assert agreement(home, "python.h5") > 0.9
    assert (home / "clone/env/share/man/man1/rap.1").exists()


def test_the_wheel_has_its_own_name_and_the_tag_of_the_glibc_that_it_needs(home, tmp_path):
    (wheel,) = (home[0] / "dist").glob("*.whl")
    tag = re.fullmatch(r"rap_transfer-[\d.]+-py3-none-manylinux_2_(\d+)_\w+\.whl", wheel.name)
    shutil.unpack_archive(wheel, tmp_path, "zip")
    files = [tmp_path / "rap/native/bin/rap", *tmp_path.rglob("*.so*")]
    headers = subprocess.check_output(["objdump", "--private-headers", *files], text=True)
    assert max(map(int, re.findall(r" GLIBC_2\.(\d+)", headers))) == int(tag[1]) <= 28


def test_a_moved_installation_loads_only_its_own_libraries_and_glibc(home):
    home, variables = home
    for program in ("rap/bin/rap", "rap/lib/librap.so"):
        others = [p for p in loaded(program, home, variables) if not p.startswith(f"{home}/rap/")]
        assert {Path(p).name.split(".")[0] for p in others} <= {
            f"lib{name}" for name in ("c", "m", "dl", "rt", "pthread", "resolv")
        }


def test_a_c_program_builds_with_the_cmake_package(home):
    home, variables = home
    line = f"cmake -S clone/docs -B example -DCMAKE_PREFIX_PATH={home}/rap; cmake --build example"
    shell(line, home, **variables | {"PATH": f"/usr/bin:/bin:{os.environ['PATH']}"})
    assert "resnet50 sees class" in shell(
        "example/example clone/photo.png 1 2 out.png", home, **variables
    )
    assert (home / "clone" / "adversarial.png").exists()


def test_the_library_exports_the_header_and_nothing_else():
    declared = re.findall(r"(?m)^RAP_API .*?(rap_\w+)\(", (ROOT / "host/base/rap.h").read_text())
    symbols = subprocess.check_output(
        ["nm", "-Dj", "--defined-only", BUILD / "librap.so"], text=True
    )
    assert sorted(symbols.split()) == sorted(declared)


def test_every_file_has_the_same_version():
    version = rap("--version").split()[1]
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == version
    assert re.search(r"(?m)^## (.*)", (ROOT / "CHANGELOG.md").read_text())[1] == version
