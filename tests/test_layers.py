"""Includes run downwards only, in the order of the table in docs/architecture.md."""

import re

from pages import ROOT


def test_no_file_includes_one_from_a_higher_folder():
    rows = re.findall(r"(?m)^\| (`\w[^|]*/`) \|", (ROOT / "docs/architecture.md").read_text())
    depths = {name: i for i, row in enumerate(rows) for name in re.findall(r"`(.*?)`", row)}

    def layer(path):
        return next(name for name in depths if path.startswith(name))

    includes = {
        (file.relative_to(ROOT).as_posix(), included)
        for folder in depths
        for file in (ROOT / folder).rglob("*")
        if file.suffix in (".c", ".h", ".cu")
        for included in re.findall(r'(?m)^#include "(\w+/.*)"', file.read_text())
    }
    assert len(includes) > 500
    assert not [
        (file, included)
        for file, included in includes
        if layer(file) != layer(included) and depths[layer(included)] <= depths[layer(file)]
    ]
