"""Where the checkout's programs are."""

import os
from pathlib import Path

BUILD = Path(os.environ.get("RAP_BUILD") or Path(__file__).resolve().parents[2] / "build")
