"""Recordings: measurements from a real GPU, kept as small JSON files in the package."""

import datetime
import json
import os
import subprocess
from dataclasses import asdict, dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from gemm_lessons.errors import Unavailable
from gemm_lessons.runtime import nvrtc

FORMAT = 1
DIRECTORY = Path(__file__).parents[1] / "recordings"

Samples = dict[str, Any]


@dataclass(frozen=True)
class Recording:
    card: str
    versions: dict[str, str]  # of the driver and the libraries
    date: str
    method: str
    fingerprint: str
    samples: Samples

    @classmethod
    def made_here(cls, method: str, fingerprint: str, samples: Samples) -> "Recording":
        today = datetime.date.today().isoformat()
        return cls(torch.cuda.get_device_name(), _versions(), today, method, fingerprint, samples)


def _path(name: str) -> Path:
    return DIRECTORY / f"{name}.json"


def save(name: str, recording: Recording) -> None:
    path = _path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    fields = {"format": FORMAT, **asdict(recording)}
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items()]
    draft = path.with_suffix(f".{os.getpid()}.tmp")
    draft.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    draft.replace(path)


def load(name: str, expected_samples: tuple[str, ...] = ()) -> Recording:
    """Raises Unavailable, with the cause, if there is no usable recording of that name."""
    path = _path(name)
    try:
        fields = dict(json.loads(path.read_text(encoding="utf-8")))
        version = fields.pop("format")
        if version != FORMAT:
            raise Unavailable(
                f"{path} has format {version}, but this release reads {FORMAT}. "
                "Upgrade gemm-lessons"
            )
        recording = Recording(**fields)
        if missing := [key for key in expected_samples if not recording.samples[key]]:
            raise ValueError(f"no samples of {missing[0]}")
    except FileNotFoundError:
        raise Unavailable("there is no recording of it") from None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise Unavailable(
            f"{path} is damaged ({type(error).__name__}: {error}). "
            "Restore it with git, or run `gemm-lessons record` on a GPU"
        ) from error
    return recording


@cache
def _versions() -> dict[str, str]:
    versions = {
        "driver": _driver_version(),
        "torch": str(torch.__version__),
        "cuda": str(torch.version.cuda),
        "nvrtc": ".".join(map(str, nvrtc.version())),
    }
    for label, prefix in (("cublas", "nvidia-cublas"), ("cupy", "cupy")):
        found = (each for each in metadata.distributions() if each.name.startswith(prefix))
        versions[label] = next((each.version for each in found), "unknown")
    return versions


def _driver_version() -> str:
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    try:
        return subprocess.check_output(query, text=True, timeout=30).split()[0]
    except (OSError, IndexError, subprocess.SubprocessError):
        return "unknown"
