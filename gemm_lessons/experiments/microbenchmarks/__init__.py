"""Small kernels that each measure one thing."""

from pathlib import Path

FOLDER = Path(__file__).parent
