import pytest

from shutterline.camera.errors import InputError
from shutterline.camera.files.camera_file import format_camera
from shutterline.client import Camera, open_clip, read_camera

CLEAN = """width = 32
height = 16
bits = 12
packing = "pfnc"
pattern = "GRBG"
black_level = 129
shutter = "1/10000"
"""
MEANT = Camera(
    width=32, height=16, bits=12, packing="pfnc", pattern="GRBG", black_level_dn=129, shutter_s=1e-4
)


def read(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "camera.toml").write_bytes(text.encode(encoding))
    return read_camera(path)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.upper(),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
        CLEAN.lower().replace("black_level", "black-level"),
        CLEAN.replace('"1/10000"', "0.0001").replace("129", '"129"'),
        CLEAN.replace(
            'bits = 12\npacking = "pfnc"\npattern = "GRBG"', 'pixel_format = "BayerGR12p"'
        ),
        'format_version = "1"\n' + CLEAN,
        "format_version = 1\n" + CLEAN.replace("129", "[129, 129, 129, 129]"),
        format_camera(MEANT),
    ],
)
def test_habits_of_typing_change_nothing(text, tmp_path):
    assert read(tmp_path, text) == MEANT


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("black_level", "black_levle", "'black_levle'; did you mean black_level"),
        ('"1/10000"', "1/10000", "line 7.*quotes"),
        ('"1/10000"', "100", "could mean 1/100"),
        ("GRBG", "RGBG", "pattern = 'RGBG' is not valid"),
        ("129", "[1, 2]", "one level, or four"),
        ("129", '"1,024"', "black-level"),
        ("129", "nan", "black-level"),
        ("width", "format_version = 2\nwidth", "format version 2"),
        ("width", "WIDTH = 16\nwidth", "twice"),
    ],
)
def test_mistakes_are_named(old, new, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, CLEAN.replace(old, new))


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(InputError, match="not UTF-8"):
        read(tmp_path, CLEAN, "utf-16")


def test_flags_override_the_files_own_camera_file_which_overrides_the_folders(tmp_path):
    (clip := tmp_path / "clip.raw").write_bytes(bytes(768))
    (tmp_path / "Camera.TOML").write_text(CLEAN)
    assert open_clip(clip).camera == MEANT
    (tmp_path / "clip.toml").write_text(CLEAN.replace("129", "64"))
    assert open_clip(clip).camera.black_level_dn == (64,)
    assert open_clip(clip, Camera(black_level_dn=0)).camera.black_level_dn == (0,)
