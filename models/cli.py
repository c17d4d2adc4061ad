"""The `models` command."""

import argparse
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from shutterline.camera.command_line.flags import Parser, add_camera
from shutterline.camera.command_line.terminal import one_sentence_errors

PACKAGES = (
    "torch",
    "onnxruntime",
    "onnx",
    "onnxscript",
    "av",
    "cv2",
    "safetensors",
    "huggingface_hub",
)
RECIPES = """\
recipes:
  denoise-bayer, denoise-mono, isp, restore-high, restore-low, fuse   the shipped models
  denoise-bayer-fast, denoise-mono-fast, isp-fast                     their fast tier
  paper-nafnet, paper-isp    the denoising paper's sizes and schedules
  camera   one denoiser for each of --shutters; needs --camera, --darks and --photos
  look     a Mini-ISP with a camera's look; needs --pairs, holding raw/ and pictures/
"""


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--photos", type=Path, metavar="DIR", help="JPEG and PNG photos, at any depth"
    )
    parser.add_argument(
        "--video", type=Path, metavar="DIR", help="MP4 and MKV clips, for restorers"
    )


def add_out(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("trained"),
        metavar="DIR",
        help="the folder of models to add to (default: trained)",
    )


def build_parser() -> argparse.ArgumentParser:
    parser = Parser("models", description="Train, score and export models.")
    commands = parser.add_subparsers(dest="command", required=True)

    train = commands.add_parser(
        "train",
        help="train, or resume, and export",
        epilog=RECIPES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    train.add_argument("recipe", help="see below")
    add_data(train)
    train.add_argument("--camera", type=Path, metavar="FILE", help="a camera file")
    train.add_argument("--darks", type=Path, metavar="INPUT", help="real dark frames")
    train.add_argument(
        "--pairs", type=Path, metavar="DIR", help="real pairs, for a look or a restorer"
    )
    train.add_argument(
        "--shutters", nargs="+", metavar="T", help="for `camera`, such as 1/1000 1/10000"
    )
    add_out(train)
    train.add_argument(
        "--runs",
        type=Path,
        default=Path("runs"),
        metavar="DIR",
        help="where checkpoints go (default: runs)",
    )
    train.add_argument(
        "--init",
        metavar="MODEL",
        help=(
            "start from a shipped model, a model folder, or `scratch` (default: shipped for "
            "camera and look, else scratch)"
        ),
    )
    train.add_argument("--steps", type=int)
    train.add_argument("--batch", type=int)
    train.add_argument("--crop", type=int, nargs=2, metavar=("H", "W"))
    train.add_argument("--learning-rate", type=float)
    train.add_argument("--seed", type=int)
    train.add_argument("--objective", choices=["pixel", "perceptual"], help="for restorers")
    train.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    train.add_argument(
        "--compile", action="store_true", help="use torch.compile; needs a C++ compiler"
    )
    train.add_argument(
        "--bfloat16", action="store_true", help="quicker, if the processor has instructions for it"
    )

    export = commands.add_parser("export", help="export a run as it stands, checked against torch")
    export.add_argument("run", type=Path, help="such as runs/denoise-bayer")
    add_out(export)

    evaluate = commands.add_parser(
        "evaluate", help="score models on held-out photos, or on your own exposures"
    )
    evaluate.add_argument("names", nargs="*", metavar="MODEL", help="default: every general model")
    add_data(evaluate)
    evaluate.add_argument(
        "--models", type=Path, metavar="DIR", help="more models, beside the shipped ones"
    )
    evaluate.add_argument(
        "--tier", choices=["quality", "fast"], help="for restorers and --short (default: quality)"
    )
    evaluate.add_argument(
        "--fidelity",
        action="store_true",
        help="report whether measurements survive, on simulated frames",
    )
    evaluate.add_argument(
        "--pictures",
        type=Path,
        metavar="DIR",
        help="for --fidelity: also these well-lit PNG and JPEG pictures of what you film",
    )
    evaluate.add_argument("--short", type=Path, metavar="INPUT", help="your short exposures")
    evaluate.add_argument(
        "--long", type=Path, metavar="INPUT", help="the same scenes at the reference shutter"
    )
    evaluate.add_argument(
        "--record", action="store_true", help="write the scores into the manifests"
    )
    add_camera(evaluate)
    return parser


def main() -> None:
    arguments = build_parser().parse_args()
    # Now, since some are first needed once the training is over.
    if missing := [package for package in PACKAGES if not find_spec(package)]:
        sys.exit(
            f"This command needs the train extra, and cpu or gpu; install them ({missing[0]} is "
            "missing)."
        )
    with one_sentence_errors():
        try:
            import_module(f"shutterline.models.commands.{arguments.command}").run(arguments)
        except KeyboardInterrupt as interruption:
            interruption.add_note("The same command resumes.")
            raise
