"""Image files against Pillow."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

import toys
from command import config_of, rap, read, refusal


def picture(height=24, width=40):
    return Image.fromarray(toys.pictures(1, height, width)[0])


def as_read(scene, path, *options):
    rap(*scene.attack(*options, data=path, method="i", iterations=1))
    return read(scene.output, "clean")[0]


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        *(("a.png", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")),
        ("a.PNG", "P", {"transparency": 3}),
        *(("a.jpg", mode, {}) for mode in ("RGB", "L", "CMYK")),
        ("a.JPEG", "RGB", {"progressive": True, "subsampling": 0}),
        ("really-a-png.jpeg", "RGB", {"format": "PNG"}),
    ],
)
def test_pixels_are_pillows(scene, name, mode, options):
    picture().convert(mode).save(scene.folder / name, **options)
    expected = np.asarray(Image.open(scene.folder / name).convert("RGBA"))[..., :3]
    assert np.array_equal(as_read(scene, scene.folder / name), expected)


def test_sixteen_bits_are_scaled(scene):
    grey = np.asarray(picture().convert("L"))
    Image.fromarray(grey.astype(np.uint16) * 257).save(scene.folder / "deep.png")
    assert np.array_equal(as_read(scene, scene.folder / "deep.png")[..., 1], grey)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_photographs_are_turned_upright(scene, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    picture().save(scene.folder / "a.jpg", exif=exif)
    expected = ImageOps.exif_transpose(Image.open(scene.folder / "a.jpg"))
    assert np.array_equal(as_read(scene, scene.folder / "a.jpg"), expected)


@pytest.mark.parametrize(
    ("height", "width", "size"), [(299, 299, 224), (299, 299, 128), (31, 200, 64), (2, 1, 9)]
)
def test_resizing_is_pillows(scene, height, width, size):
    image = picture(height, width)
    image.save(scene.folder / "a.png")
    assert np.array_equal(
        as_read(scene, scene.folder / "a.png", "--size", size), image.resize((size, size))
    )


def truncate_as(format):
    def damage(path):
        Image.open(path).copy().save(path, format=format)
        path.write_bytes(path.read_bytes()[:-200])

    return damage


def claim_huge(path):
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 60000, 60000) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


DAMAGE = {
    "the image image-7 is missing": lambda p: p.unlink(),
    "image-7.png: damaged PNG: the file is truncated": truncate_as("PNG"),
    "image-7.png: damaged JPEG: Premature end": truncate_as("JPEG"),
    "image-7.png: the file is empty": lambda p: p.write_bytes(b""),
    "image-7.png: not a PNG or JPEG": lambda p: p.write_text("<html>"),
    "image-7.png: 60000x60000 pixels is over the limit": claim_huge,
    "image-7.png is 40x24 pixels but": lambda p: picture().save(p),
    "have the same name": lambda p: picture().save(p.with_suffix(".jpg")),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_bad_image_is_named_before_any_work(scene, cause):
    DAMAGE[cause](scene.data / "images" / "image-7.png")
    assert cause in refusal(*scene.attack())
    assert not scene.output.exists()
    assert not scene.parts.exists()


def test_a_folder_without_labels_takes_the_surrogates_predictions(scene):
    (scene.data / "images" / "._image-0.png").write_bytes(b"macOS")
    rap(*scene.attack("--limit", 4, data=scene.data / "images"))
    order = [0, 1, 10, 11]
    assert read(scene.output, "id").tolist() == [f"image-{i}".encode() for i in order]
    assert (
        read(scene.output, "label").tolist()
        == toys.logits(scene.surrogate, scene.images.pixels[order]).argmax(1).tolist()
    )
    assert config_of(scene.output)["data"]["labels"] == "the surrogate's clean predictions"
