import numpy as np
import pytest

from shutterline.camera.errors import InputError
from shutterline.camera.estimation.description_check import check_description, twins
from shutterline.camera.layout import Layout
from shutterline.camera.packing import DEPTHS, pack, packed_size, unpack
from tests.scenes import expose, scene, sensed

TWELVE, TEN = [0xABC, 0x123], [0x2AB, 0x155, 0x3C3, 0x00E]
EVERY_FORM = [(packing, bits) for packing, depths in DEPTHS.items() for bits in depths]


@pytest.mark.parametrize(
    ("packing", "bits", "pixels", "stored"),
    [
        ("u16le", 12, TWELVE, "BC0A2301"),
        ("u16le-msb", 12, TWELVE, "C0AB3012"),
        ("u16be", 12, TWELVE, "0ABC0123"),
        ("u16be-msb", 12, TWELVE, "ABC01230"),
        ("pfnc", 12, TWELVE, "BC3A12"),
        ("gige", 12, TWELVE, "AB3C12"),
        ("mipi", 12, TWELVE, "AB123C"),
        ("msb-first", 12, TWELVE, "ABC123"),
        ("chronos", 12, TWELVE, "BCA312"),
        ("mipi", 10, TEN, "AA55F003B7"),
        ("pfnc", 10, TEN, "AB5635BC03"),
        ("msb-first", 10, TEN, "AAD55F0C0E"),
        ("gige", 10, TEN[:2], "AA1355"),
    ],
)
def test_the_makers_bytes(packing, bits, pixels, stored):
    lines = np.frombuffer(bytes.fromhex(stored), np.uint8)[None]
    assert unpack(lines, len(pixels), packing, bits).tolist() == [pixels]
    assert pack(np.array([pixels]), packing, bits).tobytes() == lines.tobytes()


@pytest.mark.parametrize(("packing", "bits"), EVERY_FORM)
def test_any_frame_survives_packing(packing, bits):
    rng = np.random.default_rng(bits)
    for _ in range(12):
        height, width = rng.integers(16, 300, 2).tolist()
        stride = (
            packed_size(width, packing, bits) + int(rng.integers(9)) if rng.integers(2) else None
        )
        layout = Layout(width, height, bits, packing, stride_bytes=stride)
        pixels = rng.integers(1 << bits, size=(height, width))
        assert np.array_equal(layout.unpack(layout.pack(pixels)), pixels)


@pytest.mark.parametrize("peak_dn", [40, 3000])
@pytest.mark.parametrize("packing", [packing for packing, bits in EVERY_FORM if bits == 12])
def test_the_right_packing_passes_and_every_wrong_one_is_named(packing, peak_dn):
    layout = Layout(96, 64, 12, packing)
    data = layout.pack(expose(sensed(scene(64, 96), "RGGB") * peak_dn))
    check_description(data, layout, black_dn=200)
    for wrong in twins(layout):
        with pytest.raises(InputError, match=f"--packing {packing}"):
            check_description(data, wrong, black_dn=200)


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("levels", [[0], [256], [0, 512], [1023]])
def test_even_frames_contradict_nothing(bits, levels):
    layout = Layout(32, 32, bits, "u16le")
    pixels = np.resize(np.repeat(levels, 8), (32, 32))
    assert check_description(layout.pack(pixels), layout) is None
