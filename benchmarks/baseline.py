"""The speed baseline for speed.py: count words with zipfile and scikit-learn, and nothing else."""

import sys
import zipfile
from pathlib import Path

from sklearn.feature_extraction.text import CountVectorizer

vocabulary = (
    (Path(__file__).parent.parent / "features/counted_words.txt").read_text("utf-8").split()
)
vectorizer = CountVectorizer(vocabulary=vocabulary)
for path in sorted(Path(sys.argv[1]).iterdir()):
    with zipfile.ZipFile(path) as archive:
        vectorizer.transform(archive.read(name).decode() for name in archive.namelist())
