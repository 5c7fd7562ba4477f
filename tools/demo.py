"""The second half of tools/demo: RAP, the folder of packages and the output folder."""

import json
import subprocess
import sys
from pathlib import Path

PHOTOGRAPHS = ("chelsea.png", "coffee.png", "motorcycle_left.png", "rocket.jpg")
PROTOCOL = "--surrogate resnet18 --victims resnet50 --size 128 --iterations 100 --target random"
METHODS = {"mi": [], "mi+rap-ls": ["--set", "rap.start=25"]}


def class_names(packages: Path) -> list[str]:
    lines = (packages / "timm/data/_info/imagenet_synset_to_lemma.txt").read_text().splitlines()
    lemmas = dict(line.split("\t") for line in lines)
    synsets = (packages / "timm/data/_info/imagenet_synsets.txt").read_text().split()
    return [lemmas[synset].split(",")[0] for synset in synsets]


def main() -> None:
    rap, packages, folder = map(Path, sys.argv[1:])
    folder.mkdir(parents=True, exist_ok=True)
    photographs = [packages / "skimage/data" / name for name in PHOTOGRAPHS]
    verdicts = {}
    for method, settings in METHODS.items():
        result = folder / f"{method}.h5"
        options = [*PROTOCOL.split(), "--method", method, *settings, "--json", "--per-image"]
        output = subprocess.check_output([rap, "attack", *photographs, "-o", result, *options])
        verdicts[method] = json.loads(output)["victims"][0]
    picture = folder / "picture.png"
    picture.unlink(missing_ok=True)
    subprocess.check_call([rap, "export", result, "-o", picture])

    names = class_names(packages)
    print(
        "\nAttacked on ResNet-18, judged by ResNet-50. A margin above 0 means it sees the target."
    )
    for i, image in enumerate(verdicts["mi"]["images"]):
        print(f"\n{image['id']}, aimed at '{names[image['target']]}'")
        rows = [("clean", image["clean_prediction"], image["clean_margin"])]
        rows += [
            (m, v["images"][i]["prediction"], v["images"][i]["margin"]) for m, v in verdicts.items()
        ]
        for title, prediction, margin in rows:
            print(f"  {title:<10} {names[prediction]:<24} margin {margin:+6.1f}")
    means = ", ".join(f"{m} {v['mean_margin']:+.1f}" for m, v in verdicts.items())
    print(f"\nMean margin: {means}\nClean, perturbation and adversarial images: {picture}")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)  # rap has said why
