import re
import shutil
import subprocess

import pytest

from command import rap
from pages import shell


def completions(folder, *words):
    script = f"""{rap("completion")}
        compopt() {{ :; }}
        COMP_WORDS=(rap {" ".join(f"'{word}'" for word in words)}) COMP_CWORD={len(words)}
        _rap; echo "${{COMPREPLY[@]}}" """
    return shell(script, folder).split()


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["sw"], ["sweep"]),
        (["attack", "data", "--no"], ["--no-label-check"]),
        (["attack", "--loss", ""], ["auto", "ce", "logit"]),
        (["attack", "--method", "mtdi+rap-"], ["mtdi+rap-ls", "mtdi+rap-fast"]),
        (
            ["eval", "--victims", "resnet18,jpeg+vgg19"],
            ["resnet18,jpeg+vgg19", "resnet18,jpeg+vgg19_bn"],
        ),
        (["sweep", "--set", "rap.le"], ["rap.lean="]),
        (["report", "--format", "l"], ["latex"]),
        (["eval", "--meth"], []),
        (["attack", "--labels", "r"], []),
    ],
)
def test_completion(tmp_path, words, expected):
    assert completions(tmp_path, *words) == expected


@pytest.mark.skipif(not shutil.which("groff"), reason="needs groff")
def test_the_man_page_has_every_option_and_setting():
    done = subprocess.run(
        ["groff", "-man", "-Tascii", "-P-cbou", "-ww", "-rLL=300n"],
        input=rap("manual"),
        capture_output=True,
        text=True,
        check=True,
    )
    assert not done.stderr
    helps = [rap(command, "-h") for command in re.findall(r"(?m)^  (\w+) ", rap("--help"))]
    lines = re.findall(r"(?m)^  (--[\w-]+ .*|\w+\.\w+=.*)", "".join(helps) + rap("methods"))
    page = " ".join(done.stdout.split())
    assert len(lines) > 100
    assert not [line for line in lines if " ".join(line.split()) not in page]
