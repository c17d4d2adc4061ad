"""The models that a server has: the shipped ones, and those in the user's folder."""

import logging
from importlib.resources import files
from pathlib import Path

from shutterline.camera.errors import ModelError, ShutterlineError
from shutterline.server.pipeline.registry.devices import CPU, Device
from shutterline.server.pipeline.registry.manifest import GRAPH, HALF_GRAPH, MANIFEST
from shutterline.server.pipeline.registry.model import Model

SHIPPED = Path(str(files("shutterline.models") / "weights"))
PROBE = SHIPPED / "isp-fast" / GRAPH
"""The smallest graph, to try devices with."""
log = logging.getLogger(__name__)


Version = tuple[bytes, list[tuple[int, ...]]]


def version_of(folder: Path) -> Version:
    """Changes whenever one of the model's files does.

    On Windows a copy may keep all of its times, but the manifest holds the graphs' checksums.
    """
    graphs = [path.stat() for path in (folder / GRAPH, folder / HALF_GRAPH) if path.exists()]
    marks = [(stat.st_ino, stat.st_size, stat.st_ctime_ns, stat.st_mtime_ns) for stat in graphs]
    return (folder / MANIFEST).read_bytes(), [*marks]


class Library:
    """A model in the user's folder replaces a shipped one of the same name."""

    def __init__(
        self, folder: Path | None = None, device: Device = CPU, *, warm: bool = False
    ) -> None:
        if folder and not folder.is_dir():
            raise ModelError(f"The model folder {folder} does not exist.")
        self.roots = [SHIPPED, folder] if folder else [SHIPPED]
        self.device = device
        self.warm = warm
        self.loaded: dict[Path, Model] = {}
        self.versions: dict[Path, Version] = {}
        self.models: list[Model] = []
        if faults := self.refresh():
            raise faults[0]

    def folders(self) -> list[Path]:
        manifests = (
            path
            for root in self.roots
            for path in [*root.glob(MANIFEST), *sorted(root.glob(f"[!.]*/{MANIFEST}"))]
        )
        return [manifest.parent for manifest in manifests]

    def refresh(self) -> list[ModelError]:
        """Load what is new or changed. A damaged model is returned once; its old self stays."""
        folders = self.folders()
        faults = []
        for folder in folders:
            try:
                if (version := version_of(folder)) != self.versions.get(folder):
                    self.versions[folder] = version
                    model = Model(folder, self.device)
                    if self.warm:
                        model.warm()
                    self.loaded[folder] = model
                    log.info("Loaded model %s (%.12s).", model.name, model.manifest.checksum)
            except (ShutterlineError, OSError) as fault:
                faults.append(ModelError(str(fault)))
        self.loaded = {folder: self.loaded[folder] for folder in folders if folder in self.loaded}
        self.versions = {
            folder: self.versions[folder] for folder in folders if folder in self.versions
        }
        by_name = {model.name: model for model in self.loaded.values()}
        self.models = [by_name[name] for name in sorted(by_name)]
        return faults
