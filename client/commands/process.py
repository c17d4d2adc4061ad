"""`client denoise` and `client restore`."""

import json
import sys
import time
from argparse import Namespace
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import Clip
from shutterline.camera.files.output import Output, check_free
from shutterline.camera.files.product import Product
from shutterline.camera.frames import Result
from shutterline.camera.settings import Settings
from shutterline.client.api import Client, Options, settings_for
from shutterline.client.commands.arguments import client_of, clip_of, progress, range_of
from shutterline.client.commands.journal import Journal, journal_for
from shutterline.client.commands.provenance import frame_record, provenance

PAST = {"denoise": "denoised", "restore": "restored"}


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
    return Options(
        output=arguments.output or ("raw" if mosaic else "rgb"),
        output_bits=arguments.output_bits,
        gain=arguments.gain,
        tier=arguments.tier,
        temporal=getattr(arguments, "temporal", False),
        model=arguments.model,
    )


def fill(journal: Journal, client: Client, clip: Clip, wanted: range, streams: int) -> None:
    """Get the results that the journal still lacks."""
    if not (rest := wanted[journal.count :]):
        return

    def record(result: Result) -> dict[str, Any]:
        return frame_record(result.stamp, clip.camera) | {
            name: getattr(result, name) for name in ("gain", "clipped_share", "models", "notes")
        }

    with closing(client.run(clip, journal.settings, rest, streams)) as results:
        journal.extend(
            (settings, result.unwrap(), record(result))
            for settings, result in progress(results, len(wanted), journal.count)
            if not result.cut_short  # a resumed run does those better
        )


def summarise(journal: Journal) -> dict[str, Any]:
    models: Counter[str] = Counter()
    notes: Counter[str] = Counter()
    gains, clipped = (float("inf"), 0.0), 0.0
    for record in journal.records():
        models.update(record["models"])
        notes.update(record["notes"])
        gains = (min(gains[0], record["gain"]), max(gains[1], record["gain"]))
        clipped += record["clipped_share"] / journal.count
    return {
        "frames": journal.count,
        "models": list(models),
        "gain": gains,
        "clipped_share": clipped,
        "defective_pixels": len(journal.settings.defective),
        "notes": list(notes),
    }


def report(summary: dict[str, Any], settings: Settings) -> None:
    layout, gain = (
        settings.camera.layout,
        " to ".join(dict.fromkeys(f"{gain:.3g}" for gain in summary["gain"])),
    )
    resumed = f", {summary['resumed']:,} of them from an earlier run" if summary["resumed"] else ""
    share, defects = summary["clipped_share"], summary["defective_pixels"]
    clipped = "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"
    print(
        f"{PAST[settings.task].title()} {summary['frames']:,} {layout.width}×{layout.height} "
        f"frame{'s' * (summary['frames'] > 1)}{resumed} "
        f"in {summary['seconds']:.1f} s with {' + '.join(summary['models'])}, gain {gain}, "
        f"{clipped} clipped, {defects:,} defective pixel{'s' * (defects != 1)} replaced: "
        f"{summary['output']}"
    )
    for note in summary["notes"][:5]:
        print(note, file=sys.stderr)


def run(arguments: Namespace) -> None:
    started = time.monotonic()
    with client_of(arguments) as client:  # first, so that a private server starts meanwhile
        clip = clip_of(arguments, arguments.input)
        wanted = range_of(arguments.frames, len(clip))
        settings = settings_for(clip.camera, arguments.command, options_of(arguments))
        settings.check()
        output = Output(output_path(arguments, clip, settings, len(wanted)), len(wanted))
        output.check(settings.result_shape, settings.result_type, clip.files, force=arguments.force)
        comparison = output.path.with_suffix(".compare.png")
        check_free([comparison] * arguments.compare, clip.files, force=arguments.force)
        with journal_for(output.path, clip, settings, wanted) as journal:
            resumed = journal.count
            checksums = {model.name: model.checksum for model in client.models().models}
            fill(journal, client, clip, wanted, arguments.streams)
            summary, settings = summarise(journal), journal.settings
            models = {name: checksums.get(name) for name in summary["models"]}
            made = provenance(
                arguments.input,
                models=models,
                settings=settings.model_dump(mode="json", exclude_none=True),
                defective_pixels=summary["defective_pixels"],
                dark_map=clip.camera.dark_map and str(clip.camera.dark_map),
            )
            product = Product(
                len(wanted),
                settings.result_shape,
                settings.result_type,
                settings.camera,
                made,
                summary["gain"][1],
            )
            if arguments.compare:
                from shutterline.client.commands.compare import write_comparison

                middle = len(wanted) // 2
                write_comparison(
                    comparison, clip.read(wanted[middle]), journal.frame(middle), settings, made
                )
            frames = (
                journal.pixels
                if output.path.suffix.lower() == ".npy"
                else map(journal.frame, range(len(wanted)))
            )
            output.write(frames, product, journal.records())
    summary |= {"output": str(output), "resumed": resumed, "seconds": time.monotonic() - started}
    if arguments.json:
        print(json.dumps(summary))
    else:
        report(summary, settings)
    if clip.shortfall and wanted.stop == len(clip):
        raise InputError(clip.shortfall)
