"""The GPU's answers. To take those that are missing or stale, run this on an H100:

PYTHONPATH=tests python -m probes.answers

Where the source has changed but not its machine code, that needs no GPU.
"""

import datetime
import hashlib
import json

import numpy as np
import torch

from gemm_lessons.backends import cuda
from gemm_lessons.measure.ncu import read_counters
from gemm_lessons.measure.profile import COUNTERS
from gemm_lessons.recordings import fingerprints
from gemm_lessons.runtime.plan import mapped, tensors_in
from probes.catalog import HERE, kernel_launches, probes

ANSWERS = HERE / "h100.json"
COUNTED = {
    name: metric for name, metric in COUNTERS.items() if name.startswith(("global", "shared"))
}


def memory_of(launch):
    """The bytes of every tensor that the launch is given, padding included."""
    storages = [each.untyped_storage() for each in tensors_in(launch)]
    return np.concatenate([_as_bytes(storage).cpu().numpy() for storage in storages])


def digest(data):
    return hashlib.sha256(data).hexdigest()[:16]


def questions(launch):
    """Fingerprints of the tensors' contents with the source, and then with the machine code."""
    for fingerprint in (fingerprints.of_source, fingerprints.of_machine_code):
        yield digest(fingerprint([launch]).encode() + memory_of(launch).tobytes())


def is_current(answer, launch):
    return answer is not None and any(each in answer["questions"] for each in questions(launch))


def load():
    return json.loads(ANSWERS.read_text(encoding="utf-8"))["answers"]


def _as_bytes(storage):
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def on_the_gpu(launch):
    copies = {}

    def move(value):
        storage = value.untyped_storage()
        whole = copies.setdefault(storage.data_ptr(), _as_bytes(storage).cuda().view(value.dtype))
        return whole.as_strided(value.shape, value.stride(), value.storage_offset())

    return mapped(launch, torch.Tensor, move)


def measured(launches):
    counters = read_counters([on_the_gpu(each) for each in launches.values()], COUNTED.values())
    for (name, launch), counted in zip(launches.items(), counters, strict=True):
        cuda.launch(ran := on_the_gpu(launch), 0)
        counts = [round(counted[metric]) for metric in COUNTED.values()]
        yield name, {"questions": [], "memory": digest(memory_of(ran)), "counts": counts}


def record():
    launches = probes() | kernel_launches()
    head = json.loads(ANSWERS.read_text(encoding="utf-8"))
    answers = head.pop("answers")
    if new := {x: each for x, each in launches.items() if not is_current(answers.get(x), each)}:
        if not torch.cuda.is_available():
            raise SystemExit(f"These need an H100: {', '.join(new)}")
        answers |= measured(new)
        head |= {"card": torch.cuda.get_device_name(), "date": str(datetime.date.today())}
    lines = [
        f'  "{name}": {json.dumps(answers[name] | {"questions": [*questions(launch)]})}'
        for name, launch in launches.items()
    ]
    text = f'{json.dumps(head)[:-1]}, "answers": {{\n' + ",\n".join(lines) + "\n}}\n"
    ANSWERS.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    record()
