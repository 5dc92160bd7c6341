"""Recordings: measurements from a real GPU, kept as small JSON files in a folder for each GPU."""

import datetime
import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import platformdirs
import torch

from gemm_lessons.errors import Unavailable, require, unknown
from gemm_lessons.models.gpu import BOOK_GPU, Gpu, file_name_for
from gemm_lessons.runtime import nvrtc

FORMAT = 2
BOOK = Path(__file__).parent
VARIABLE = "GEMM_LESSONS_DATA"

Samples = dict[str, Any]

_wanted: ContextVar[str] = ContextVar("wanted", default="")


@dataclass(frozen=True)
class Recording:
    gpu: Gpu
    versions: dict[str, str]  # of the driver and the libraries
    date: str
    method: str
    sources: list[str]  # fingerprints of the code that was measured, and of any that compiles alike
    machine_code: list[str]  # fingerprints of what it compiles to, by one compiler or several
    samples: Samples


def own_folder() -> Path:
    data = os.environ.get(VARIABLE) or platformdirs.user_data_dir("gemm-lessons")
    return Path(data, "recordings")


def path_for(name: str, gpu: Gpu, folder: Path) -> Path:
    return folder / file_name_for(gpu.name) / f"{name}.json"


def paths_of(name: str, folder: Path) -> list[Path]:
    """One for each GPU that has it. Format 1 had no folder for the GPU."""
    places = (place / f"{name}.json" for place in (folder, *sorted(folder.glob("*/"))))
    return [path for path in places if path.is_file()]


@contextmanager
def recorded_on(gpu: str) -> Iterator[None]:
    """Inside this block, recordings are shown only from a GPU whose name holds this text."""
    require(isinstance(gpu, str) and gpu.strip(), f"`gpu` must be part of a name, not {gpu!r}.")
    token = _wanted.set(gpu.strip().casefold())
    try:
        if not any(map(is_wanted, known := recorded_gpus())):
            raise unknown("recorded GPU", gpu, known)
        yield
    finally:
        _wanted.reset(token)


def is_wanted(gpu_name: str) -> bool:
    return _wanted.get() in gpu_name.casefold()


def recorded_gpus() -> list[str]:
    sets = (each for folder in (own_folder(), BOOK) for each in sorted(folder.glob("*/")))
    firsts = filter(None, (next(each.rglob("*.json"), None) for each in sets))
    return list(dict.fromkeys(load(path).gpu.name for path in firsts))


def save(path: Path, recording: Recording) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    fields = {"format": FORMAT, **asdict(recording)}
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items()]
    draft = path.with_suffix(f".{os.getpid()}.tmp")
    draft.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    draft.replace(path)


def load(path: Path, expected_samples: tuple[str, ...] = ()) -> Recording:
    """Raises Unavailable, with the cause, if the file cannot be used."""
    try:
        fields = dict(json.loads(path.read_text(encoding="utf-8")))
        version = fields.pop("format")
        if version not in range(1, FORMAT + 1):
            raise Unavailable(
                f"{path} has format {version}, but this release reads up to {FORMAT}. "
                "Upgrade gemm-lessons"
            )
        fields = _from_format_1(**fields) if version == 1 else fields
        gpu = Gpu(**fields.pop("gpu"))
        gpu = replace(gpu, resident_clusters=tuple(gpu.resident_clusters))
        recording = Recording(gpu, **fields)
        if missing := [key for key in expected_samples if not recording.samples[key]]:
            raise ValueError(f"no samples of {missing[0]}")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise Unavailable(
            f"{path} is damaged ({type(error).__name__}: {error}). "
            "Restore it, or delete it and run `gemm-lessons record` on a GPU"
        ) from error
    return recording


def _from_format_1(card: str, fingerprint: str, **others: Any) -> dict[str, Any]:
    """Its fingerprint was always of the plan for the book's GPU, whichever GPU ran it."""
    gpu = asdict(replace(BOOK_GPU, name=card, resident_clusters=()))
    return {"gpu": gpu, "sources": [fingerprint], "machine_code": [], **others}


def today() -> str:
    return datetime.date.today().isoformat()


@cache
def versions() -> dict[str, str]:
    found = {
        "driver": _driver_version(),
        "torch": str(torch.__version__),
        "cuda": str(torch.version.cuda),
        "nvrtc": ".".join(map(str, nvrtc.version())),
    }
    for label, prefix in (("cublas", "nvidia-cublas"), ("cupy", "cupy")):
        packages = (each for each in metadata.distributions() if each.name.startswith(prefix))
        found[label] = next((each.version for each in packages), "unknown")
    return found


def _driver_version() -> str:
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    try:
        return subprocess.check_output(query, text=True, timeout=30).split()[0]
    except (OSError, IndexError, subprocess.SubprocessError):
        return "unknown"
