import pytest

from shutterline.camera.units import parse_seconds


@pytest.mark.parametrize(
    "text",
    [
        "1/10000",
        "1/10k",
        "1/10K",
        "100us",
        "100 µs",
        "100μs",
        "0.1ms",
        ".1 MS",
        "0.0001s",
        "1e-4",
        "1/10,000 s",
        "100000ns",
    ],
)
def test_every_spelling_is_the_same_time(text):
    assert parse_seconds(text) == 0.0001


@pytest.mark.parametrize(
    "text", ["", "100", "1/0", "-1ms", "fast", "1e999", "nan", "0,1ms", "1,000ms"]
)
def test_what_is_ambiguous_or_no_time_is_refused(text):
    with pytest.raises(ValueError, match="write"):
        parse_seconds(text)
