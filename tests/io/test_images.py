"""Image files against Pillow."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from torchvision import transforms

import rap as package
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
        *(("a.bmp", mode, {}) for mode in ("RGB", "RGBA", "L", "P", "1")),
        ("a.ppm", "RGB", {}),
        ("a.pgm", "L", {}),
        *(("a.tif", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1", "CMYK")),
        *(("a.tiff", "RGB", {"compression": name}) for name in ("tiff_lzw", "jpeg", "packbits")),
        *(("a.webp", mode, {"lossless": on}) for mode in ("RGB", "RGBA") for on in (False, True)),
        ("a.webp", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (40, 24))]}),
    ],
)
def test_pixels_are_pillows(scene, name, mode, options):
    image = picture().convert(mode)
    if mode.endswith("A"):
        image.putalpha(picture().getchannel("G"))
    image.save(scene.folder / name, **options)
    expected = np.asarray(Image.open(scene.folder / name).convert("RGBA"))[..., :3]
    assert np.array_equal(as_read(scene, scene.folder / name), expected)


def test_sixteen_bits_are_scaled(scene):
    grey = np.asarray(picture().convert("L"))
    Image.fromarray(grey.astype(np.uint16) * 257).save(scene.folder / "deep.png")
    assert np.array_equal(as_read(scene, scene.folder / "deep.png")[..., 1], grey)


@pytest.mark.parametrize(
    ("bits", "height", "masks"),
    [(4, 9, ()), (16, 9, ()), (16, 9, (0xF800, 0x7E0, 0x1F)), (24, -9, ()), (32, -9, ())],
)
def test_bmp_files_that_pillow_reads_but_does_not_write(scene, bits, height, masks):
    random, width = np.random.default_rng(0), 11
    table = random.bytes(64) if bits == 4 else struct.pack(f"<{len(masks)}I", *masks)
    rows = random.bytes((width * bits + 31) // 32 * 4 * abs(height))
    header = struct.pack("<IiiHHI20x", 40, width, height, 1, bits, 3 if masks else 0) + table
    path = scene.folder / "a.bmp"
    path.write_bytes(b"BM" + struct.pack("<8xI", 14 + len(header)) + header + rows)
    assert np.array_equal(as_read(scene, path), Image.open(path).convert("RGB"))


@pytest.mark.parametrize("text", ["P2 # grey\n2 1 15 1 14\n", "P3 2 1 1000 0 999 1000 2 333 498\n"])
def test_ppm_files_of_other_depths(scene, text):
    path = scene.folder / "a.ppm"
    path.write_text(text)
    assert np.array_equal(as_read(scene, path), Image.open(path).convert("RGB"))


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def test_sixteen_bits_of_colour_are_pillows(scene):
    rows = np.random.default_rng(0).integers(0, 65536, (8, 8 * 3)).astype(">u2")
    (scene.folder / "a.png").write_bytes(
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", 8, 8, 16, 2, 0, 0, 0))
        + chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)))
        + chunk(b"IEND", b"")
    )
    expected = Image.open(scene.folder / "a.png").convert("RGB")
    assert np.array_equal(as_read(scene, scene.folder / "a.png"), expected)


@pytest.mark.parametrize(
    ("name", "orientation"), [("a.jpg", 6), ("a.webp", 6), *(("a.tif", k) for k in range(2, 9))]
)
def test_orientation_is_applied_only_where_pillow_applies_it(scene, name, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    picture().save(scene.folder / name, exif=exif)
    with (scene.folder / name).open("rb") as file:  # as ImageFolder opens it
        expected = Image.open(file).convert("RGB")
    assert np.array_equal(as_read(scene, scene.folder / name), expected)


@pytest.mark.parametrize(
    ("height", "width", "size"), [(299, 299, 224), (299, 299, 128), (31, 200, 64), (2, 1, 9)]
)
def test_resizing_is_pillows(scene, height, width, size):
    image = picture(height, width)
    image.save(scene.folder / "a.png")
    assert np.array_equal(
        as_read(scene, scene.folder / "a.png", "--size", size), image.resize((size, size))
    )


def test_a_very_tall_image_is_resized_in_strips_to_the_same_bytes(scene):
    image = picture(9000, 100)
    image.save(scene.folder / "a.png")
    expected = image.resize((200, 9000)).resize((200, 200))
    assert np.array_equal(as_read(scene, scene.folder / "a.png", "--size", 200), expected)


def noise(height, width):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))


def as_torchvision(image, shorter, size):
    return np.asarray(transforms.CenterCrop(size)(transforms.Resize(shorter)(image)))


@pytest.mark.parametrize(("size", "shorter"), [(224, 256), (32, 37), (33, 33)])
def test_a_crop_is_torchvisions(scene, size, shorter):
    shapes = [
        (375, 500),
        (500, 333),
        (257, 259),
        (256, 341),
        (299, 299),
        (17, 45),
        (3, 700),
        (1, 1),
    ]
    images = [noise(*shape) for shape in shapes]
    (scene.folder / "mixed").mkdir()
    for index, image in enumerate(images):
        image.save(scene.folder / "mixed" / f"{index}.png", compress_level=0)
    as_read(scene, scene.folder / "mixed", "--size", size, "--crop", f"{size}/{shorter}")
    expected = [as_torchvision(image, shorter, size) for image in images]
    assert np.array_equal(read(scene.output, "clean"), expected)


def test_a_tall_crop_is_within_one_level(scene):
    """Some releases of Pillow resample such an image downwards first, and so round elsewhere."""
    image = noise(901, 300)
    image.save(scene.folder / "a.png")
    ours = as_read(scene, scene.folder / "a.png", "--size", 224, "--crop", "224/256")
    assert np.abs(ours.astype(int) - as_torchvision(image, 256, 224)).max() <= 1


def test_images_in_memory_are_cropped_alike(scene):
    image = noise(45, 70)
    options = {"surrogate": scene.surrogate_folder, "method": "fgsm", "label_check": False}
    run = package.attack(np.asarray(image)[None], [0], size=28, crop=28 / 32, **options)
    assert np.array_equal(run.clean[0], as_torchvision(image, 32, 28))


def test_only_the_kept_part_of_a_sliver_is_resized(scene):
    """Whole, it would be 256 by 128 million pixels."""
    pixels = np.zeros((1, 500_000, 3), np.uint8)
    pixels[0, 249_990:250_010] = 10, 20, 30
    Image.fromarray(pixels).save(scene.folder / "a.png")
    cropped = as_read(scene, scene.folder / "a.png", "--size", 224, "--crop", "224/256")
    assert (cropped == (10, 20, 30)).all()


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
    "image-7.png: damaged WebP": truncate_as("WEBP"),
    "image-7.png: damaged or unusual TIFF": truncate_as("TIFF"),
    "image-7.png: damaged BMP": truncate_as("BMP"),
    "image-7.png: damaged PPM": truncate_as("PPM"),
    "image-7.png: a TIFF of floats": lambda p: Image.new("F", (32, 32)).save(p, "TIFF"),
    "image-7.png: the file is empty": lambda p: p.write_bytes(b""),
    "image-7.png: not a PNG, JPEG": lambda p: p.write_text("<html>"),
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
