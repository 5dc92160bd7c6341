"""Where autotuning keeps its winners: a JSON file for each kind of GPU."""

import fcntl
import json
import os
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gemm_lessons.errors import Unavailable, Unsupported
from gemm_lessons.kernels.kernel import Kernel
from gemm_lessons.kernels.registry import kernel
from gemm_lessons.models.gpu import file_name_for
from gemm_lessons.runtime import cache

FORMAT = 1


def path_for(gpu: str) -> Path:
    return cache.directory() / "tuning" / f"{file_name_for(gpu)}.json"


def load(gpu: str, key: str) -> Kernel | None:
    path = path_for(gpu)
    winner = _winners(path).get(key)
    if winner is None:
        return None
    try:
        return kernel(winner["kernel"]).configure(**winner["settings"])
    except (Unsupported, KeyError, TypeError) as error:
        raise Unavailable(
            f"{path} holds a winner for {key!r} that cannot be used ({error}). Remove that entry."
        ) from error


def save(gpu: str, key: str, winner: Kernel, seconds: float) -> None:
    """Adds to what is there, which other processes may be adding to as well."""
    path = path_for(gpu)
    entry = {"kernel": winner.name, "settings": asdict(winner.config), "seconds": seconds}
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            fields = {"format": FORMAT, "card": gpu, "winners": _winners(path) | {key: entry}}
            draft = path.with_suffix(f".{os.getpid()}.tmp")
            draft.write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")
            draft.replace(path)
    except OSError as error:
        warnings.warn(
            f"The tuning result was not stored ({error}). Set {cache.VARIABLE} to a folder that "
            "can be written.",
            stacklevel=2,
        )


def _winners(path: Path) -> dict[str, Any]:
    """A file that cannot be read is an error, so that it is never written over."""
    try:
        fields = json.loads(path.read_text(encoding="utf-8"))
        if fields["format"] != FORMAT:
            raise Unavailable(
                f"{path} has format {fields['format']}, but this release reads {FORMAT}. "
                "Upgrade gemm-lessons."
            )
        return dict(fields["winners"])
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise Unavailable(
            f"{path} is damaged ({type(error).__name__}: {error}). Repair it, or delete it to tune "
            "afresh."
        ) from error
