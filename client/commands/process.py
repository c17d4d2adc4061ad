"""What `client denoise` and `client restore` share: a clip through a server into a result."""

import json
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, get_args

from shutterline.camera.arrays import Array
from shutterline.camera.command_line.open_clip import clip_of, flags_of
from shutterline.camera.command_line.terminal import say, warn
from shutterline.camera.errors import InputError, ModelError
from shutterline.camera.files.clip import Clip
from shutterline.camera.files.output import Output, check_format, failed_frame
from shutterline.camera.files.result_info import ResultInfo
from shutterline.camera.stream.settings import OutputKind, Settings
from shutterline.client.api import Client, Options, settings_for
from shutterline.client.commands.arguments import (
    add_files,
    add_server,
    add_tier,
    client_of,
    progress,
    range_of,
)
from shutterline.client.commands.idle_flags import idle_flags
from shutterline.client.results.failures import Failures
from shutterline.client.results.journal import Journal
from shutterline.client.results.provenance import frame_record, provenance

PAST = {"denoise": "denoised", "restore": "restored"}
NO_RESULT: dict[str, Any] = {"gain": None, "clipped_share": None, "models": [], "notes": []}
"""What is recorded of each frame's result, as it is for a frame that failed."""


def add_flags(parser: ArgumentParser) -> None:
    add_files(parser, ".png, .tif, .npy, .dng or .mp4 (default: beside the input)")
    parser.add_argument(
        "--output",
        type=str.lower,
        choices=get_args(OutputKind),
        help="the picture (default), linear camera RGB, or the mosaic",
    )
    parser.add_argument(
        "--output-bits", type=int, choices=[8, 16], help="of the picture (default: 8)"
    )
    parser.add_argument(
        "--gain",
        type=float,
        help="default: reference shutter / shutter, else automatic for rgb, else 1",
    )
    add_tier(parser)
    parser.add_argument(
        "--streams",
        type=int,
        default=1,
        metavar="N",
        help="share a long clip between replicas (default: 1)",
    )
    parser.add_argument("--model", metavar="NAME", help="use this model, not the best match")
    parser.add_argument(
        "--compare",
        action="store_true",
        help="also write the gained input, the result and what was removed, side by side",
    )
    add_server(parser)


def output_path(arguments: Namespace, clip: Clip, settings: Settings, count: int) -> Path:
    """What -o names; else an obvious name beside the input, or inside the folder that -o names."""
    if arguments.out and not arguments.out.is_dir():
        return Path(arguments.out)
    source: Path = arguments.input
    if not source.is_file():
        source = source.resolve() if source.is_dir() else clip.files[0]
    suffix = ".png" if count == 1 and settings.output == "rgb" else ".tif"
    name = source.name if source.is_dir() else source.stem
    return Path(arguments.out or source.parent, f"{name}.{PAST[settings.task]}{suffix}")


def options_of(arguments: Namespace) -> Options:
    mosaic = arguments.out and arguments.out.suffix.lower() == ".dng"
    output: Any = arguments.output or ("raw" if mosaic else "rgb")
    if arguments.output_bits and output != "rgb":
        raise InputError(f"{output} output is float32; leave out --output-bits.")
    return Options(
        output=output,
        output_bits=arguments.output_bits or 8,
        gain=arguments.gain,
        tier=arguments.tier,
        temporal=getattr(arguments, "temporal", False),
        window=getattr(arguments, "window", None),
        model=arguments.model,
    )


def fill(journal: Journal, client: Client, failures: Failures, streams: int) -> None:
    """Get the results that the journal still lacks."""
    wanted = failures.wanted
    camera = journal.clip.camera
    if journal.count:
        failures.add(journal.records())
    if not (rest := wanted[journal.count :]):
        return

    def entries() -> Generator[tuple[Settings, Array, dict[str, Any]], None, None]:
        cut_short = False
        with closing(client.run(journal.clip, journal.settings, rest, streams)) as results:
            for settings, result in progress(results, len(wanted), journal.count):
                if cut_short := cut_short or result.cut_short:  # a resumed run does these better
                    continue
                record = frame_record(result.stamp, camera)
                pixels = result.pixels
                if pixels is None:
                    record |= NO_RESULT | {"error": str(result.error)}
                    pixels = failed_frame(settings.result_shape, settings.result_type)
                else:
                    record |= {name: getattr(result, name) for name in NO_RESULT}
                failures.add([record])
                if failures.hopeless:
                    raise failures.first()
                yield settings, pixels, record

    try:
        with closing(entries()) as new:
            journal.extend(new)
    finally:
        if journal.count and len(failures.positions) == failures.seen:
            journal.clear()  # it holds nothing but failures


def summarise(journal: Journal, failures: Failures) -> dict[str, Any]:
    models: Counter[str] = Counter()
    notes: Counter[str] = Counter()
    gains = (float("inf"), 0.0)
    clipped = 0.0
    count = journal.count - len(failures.positions)
    for record in filter(lambda record: "error" not in record, journal.records()):
        models.update(record["models"])
        notes.update(record["notes"])
        gains = (min(gains[0], record["gain"]), max(gains[1], record["gain"]))
        clipped += record["clipped_share"] / count
    return {
        "frames": count,
        "failed": failures.positions,
        "models": list(models),
        "gain": gains,
        "clipped_share": clipped,
        "defective_pixels": len(journal.settings.defective),
        "notes": list(notes),
    }


def report(summary: dict[str, Any], settings: Settings) -> None:
    layout = settings.camera.layout
    gain = " to ".join(dict.fromkeys(f"{gain:.3g}" for gain in summary["gain"]))
    resumed = f", {summary['resumed']:,} of them from an earlier run" if summary["resumed"] else ""
    share = summary["clipped_share"]
    defects = summary["defective_pixels"]
    clipped = "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"
    say(
        f"{PAST[settings.task].title()} {summary['frames']:,} {layout.width}×{layout.height} "
        f"frame{'s' * (summary['frames'] > 1)}{resumed} "
        f"in {summary['seconds']:.1f} s with {' + '.join(summary['models'])}, gain {gain}, "
        f"{clipped} clipped, {defects:,} defective pixel{'s' * (defects != 1)} replaced: "
        f"{summary['output']}"
    )
    for note in summary["notes"][:8]:
        warn(note)


def write(
    output: Output,
    journal: Journal,
    failures: Failures,
    made: str,
    gain: float,
    comparison: str | None,
) -> None:
    settings = journal.settings
    wanted = failures.wanted
    if comparison:
        from shutterline.client.results.comparison import write_comparison

        failed = set(failures.positions)
        sound = (number for number, position in enumerate(wanted) if position not in failed)
        middle = min(sound, key=lambda number: abs(number - len(wanted) // 2))
        frame = journal.clip.read(wanted[middle])
        write_comparison(output.staged / comparison, frame, journal.frame(middle), settings, made)
    info = ResultInfo(
        len(wanted), settings.result_shape, settings.result_type, settings.camera, made, gain
    )
    ready = output.path.suffix.lower() == ".npy"
    frames = journal.pixels if ready else map(journal.frame, range(len(wanted)))
    with closing(journal.records()) as records:
        output.write(frames, info, records)


@contextmanager
def promising_to_resume(journal: Journal) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if journal.count and isinstance(error, ModelError):
            error.add_note(f"Give the same models to resume, or delete {journal.folder}.")
        elif journal.count:
            error.add_note(f"The same command resumes, with {journal.count:,} of the frames done.")
        raise


def run(arguments: Namespace) -> None:
    started = time.monotonic()
    with client_of(arguments) as client:  # first, so that a private server starts meanwhile
        clip = clip_of(arguments, arguments.input)
        wanted = range_of(arguments.frames, len(clip))
        settings = settings_for(clip.camera, arguments.command, options_of(arguments)).for_clip()
        path = output_path(arguments, clip, settings, len(wanted))
        check_format(path, settings.result_shape, settings.result_type)
        comparison = path.with_suffix(".compare.png").name if arguments.compare else None
        extras = [comparison] if comparison else []
        failures = Failures(clip, wanted)
        with Output(path, len(wanted), clip.files, force=arguments.force, extras=extras) as output:
            journal = Journal(output.work, clip, settings, wanted)
            resumed = journal.count
            with promising_to_resume(journal):
                checksums = {model.name: model.checksum for model in client.models().models}
                fill(journal, client, failures, arguments.streams)
                journal.check_input()
                summary = summarise(journal, failures)
                made = provenance(
                    arguments.input,
                    models={name: checksums.get(name) for name in summary["models"]},
                    settings=journal.settings.model_dump(mode="json", exclude_none=True),
                    defective_pixels=summary["defective_pixels"],
                    dark_map=clip.camera.dark_map and str(clip.camera.dark_map),
                )
                write(output, journal, failures, made, summary["gain"][1], comparison)
        private = client.connection.private
    idle = idle_flags(flags_of(arguments), clip, settings)
    summary["notes"] = [*(private.warnings if private else []), *idle, *summary["notes"]]
    summary |= {"output": str(output), "resumed": resumed, "seconds": time.monotonic() - started}
    if arguments.json:
        print(json.dumps(summary))
    else:
        report(summary, settings)
    failures.check()
