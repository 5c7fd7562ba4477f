import subprocess
import sys
from pathlib import Path

from command import needs_cuda_build

ROOT = Path(__file__).parents[2]


@needs_cuda_build
def test_the_gpu_check_runs_to_the_end(tmp_path):
    """torch.compile takes minutes on two cores, and other tests run the selftest."""
    subprocess.run([ROOT / "tools/pack"], check=True, capture_output=True)
    assert (ROOT / "build/rap.tar.xz").stat().st_size < 55e6
    command = [
        sys.executable,
        ROOT / "tools/gpu-check",
        "--logs",
        tmp_path,
        "--skip",
        "speed-compiled",
        "--skip",
        "selftest",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    for step in ("build", "speed", "prebuilt", "parity", "families", "ensemble", "tuning"):
        assert f"| {step} | passed |" in done.stdout
