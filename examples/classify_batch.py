"""Map a directory of volumes. A second run maps only new and changed volumes.

python examples/classify_batch.py [VOLUMES [MAPS]]
"""

import sys
from pathlib import Path

import genremap

if __name__ == "__main__":
    volumes = sys.argv[1] if sys.argv[1:] else Path(__file__).with_name("sample.miscellany.zip")
    maps = sys.argv[2] if sys.argv[2:] else "maps"

    for failure in genremap.classify_all(volumes, maps).failures:
        print("Failed:", failure)
    for volume_map in genremap.read_maps(maps):
        print(volume_map)
