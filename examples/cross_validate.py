"""Cross-validate the `paper` recipe on labelled volumes, and write an HTML report.

python examples/cross_validate.py [DATA]
"""

import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import genremap

SAMPLE = Path(__file__).with_name("sample.miscellany.zip")


def split_sample(data: Path, part_count: int = 3) -> Path:
    """Split the sample into small labelled volumes, whose score is only a demonstration."""
    labels = SAMPLE.with_suffix(".map").read_text().split()[1::2]
    (data / "genremaps").mkdir()
    with zipfile.ZipFile(SAMPLE) as sample:
        for part in range(part_count):
            pages = sample.namelist()[part::part_count]
            sample.extractall(data / "pages", pages)
            shutil.make_archive(str(data / f"part{part}"), "zip", data / "pages")
            shutil.rmtree(data / "pages")
            rows = (f"{page}\t{label}\n" for page, label in enumerate(labels[part::part_count]))
            (data / "genremaps" / f"part{part}.map").write_text("".join(rows))
    return data


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        data, folds = (
            (sys.argv[1], 5) if sys.argv[1:] else (split_sample(Path(temporary_directory)), 3)
        )
        result = genremap.cross_validate(data, "paper", folds=folds, jobs=1)
    print(f"Accuracy: {result.word_accuracy:.1%} by words, {result.page_accuracy:.1%} by pages")
    print(result.accuracy.to_frame().head())
    genremap.write_validation_report(result, "cross-validation.html")
