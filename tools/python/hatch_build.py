"""Builds the engine for pip, and puts its installation into the wheel."""

import os
import platform
import shlex
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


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
        build_data["tag"] = f"py3-none-linux_{platform.machine()}"
        for folder in ("bin", "include", "lib"):
            build_data["force_include"][str(home / folder)] = f"rap/native/{folder}"
        build_data["shared_data"][str(home / "share")] = "share"
