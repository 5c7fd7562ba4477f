"""Writes small valid files for tools/fuzz to start from."""

import sys
from pathlib import Path

import torch
from PIL import Image
from safetensors.torch import save_file
from test_onnx import NETWORKS, small
from torchvision.models import swin_transformer, vision_transformer

from zoo import write_onnx

folder = Path(sys.argv[1])
for name in ("safetensors", "onnx", "bmp"):
    (folder / name).mkdir(parents=True, exist_ok=True)
types = (torch.float32, torch.float16, torch.bfloat16, torch.float64, torch.int64)
save_file(
    {f"t{i}": torch.ones((2,) * i, dtype=t) for i, t in enumerate(types)},
    folder / "safetensors" / "seed",
    {"a": "b"},
)
networks = {
    "oddities": (NETWORKS["oddities"](), 32),
    "vit": (small(vision_transformer.VisionTransformer(16, 8, 1, 2, 4, 4, num_classes=2)), 16),
    "swin": (
        small(swin_transformer.SwinTransformer([4, 4], 4, [2], [1], [2, 2], num_classes=2)),
        16,
    ),
}
for name, (model, size) in networks.items():
    write_onnx(model, size, folder / "onnx" / f"{name}.onnx")

for mode in ("1", "P", "RGB", "RGBA"):
    Image.new(mode, (3, 2)).save(folder / "bmp" / f"{mode}.bmp")

texts = {
    "labels": [
        'Title\r\nImageId;URL;TrueLabel;TargetClass\r\na;"x;""y";306,0;779\r\n',
        "filename,label,targeted_label\na.png,1,2\nb.jpg,3\n",
        "val/a.JPEG 65 3\nn01440764/b.JPEG\n",
        '{"root": "x", "samples": [["a.png", 1]]}',
        "ImageId,PredictionString\na,n01440764 1 2 3 4 n01440764 5 6 7 8\n",
        "a.JPEG\tn01440764\t0\t3\t20\t30\n",
        "490\n361\n",
    ],
    "sweeps": [path.read_text() for path in sorted(Path("experiments").glob("*.yaml"))],
}
for name, seeds in texts.items():
    (folder / name).mkdir(exist_ok=True)
    for index, text in enumerate(seeds):
        (folder / name / f"seed-{index}").write_text(text)
