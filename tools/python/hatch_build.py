"""Builds the engine for pip, and puts its installation into the wheel."""

import os
import platform
import re
import shlex
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

GLIBC = re.compile(r"lib(c|m|dl|rt|pthread|resolv|util|mvec)\.so\.\d+")


def platform_tag(home: Path) -> str:
    """manylinux_2_N promises that the wheel runs wherever glibc is 2.N or newer (PEP 600). That is
    false if it loads another library from outside itself, as it does without RAP_BUNDLE. The CUDA
    module may, because it is loaded only on a machine with NVIDIA's libraries."""
    programs = [home / "bin/rap", home / "lib/librap.so"]
    # The user's path could hide a bundled library, or supply one that is missing.
    listing = subprocess.check_output(["ldd", *programs], env={"PATH": os.defpath}, text=True)
    for name, path in re.findall(r"(?m)^\s+(lib\S+) => (.*?)(?: \(0x\w+\))?$", listing):
        if not GLIBC.fullmatch(name) and not Path(path).resolve().is_relative_to(home.resolve()):
            return f"linux_{platform.machine()}"
    newest = max(
        int(minor)
        for file in [*programs, *home.glob("lib/**/*.so*")]
        for minor in re.findall(rb"\0GLIBC_2\.(\d+)", file.read_bytes())
    )
    return f"manylinux_2_{max(newest, 17)}_{platform.machine()}"


class EngineHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        arguments = shlex.split(os.environ.get("RAP_CMAKE_ARGS", ""))
        cudnn = Path(sysconfig.get_path("purelib")) / "nvidia" / "cudnn"  # PyTorch brings it
        environment = ({"CUDNN_ROOT": str(cudnn)} if cudnn.is_dir() else {}) | dict(os.environ)
        tools = Path(self.root) / "tools"
        if version == "editable":
            subprocess.run([tools / "build", *arguments], env=environment, check=True)
            return
        self.staging = tempfile.TemporaryDirectory()
        home = Path(self.staging.name)
        subprocess.run([tools / "install", home, *arguments], env=environment, check=True)
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform_tag(home)}"
        for folder in ("bin", "include", "lib"):
            build_data["force_include"][str(home / folder)] = f"rap/native/{folder}"
        build_data["shared_data"][str(home / "share")] = "share"
