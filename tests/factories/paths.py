"""The locations of the repository and of the stored-format fixtures."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
STORED_DIRECTORY = ROOT / "tests" / "data" / "stored"
