"""Random text for the notes, quotations and labels that are added to a book."""

import random
import re
from collections.abc import Sequence

from genremap.core.document import VERSE_TYPES, Block, BlockType

_POOL_SIZE = 4000
_BLOCKS_PER_EXCERPT = 12
_UNITS = (*range(1, 10), *range(1, 6), *range(1, 6))
_SENTENCE_END = re.compile(r"(?<=[a-z]{3}[.;:?!]) ")
_WORD = re.compile(r"[A-Za-z]{2,}")


class TextPool:
    """Sentences, stanzas and notes of the books seen so far, for inserting into other books."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._sentences = ["The passage is printed here as it stands in the first edition."]
        self._stanzas = ["The evening lies along the hill,\nAnd all the fields below are still."]
        self._notes = ["See the preface."]

    def add_blocks(self, blocks: Sequence[Block]) -> None:
        """Add a sample of `blocks`. Once a pool is full, random entries are replaced."""
        for block_types, pool in (
            ({BlockType.PROSE}, self._sentences),
            (VERSE_TYPES, self._stanzas),
            ({BlockType.FOOTNOTE}, self._notes),
        ):
            texts = [b.text for b in blocks if b.type in block_types and len(b.text) > 60]
            for text in self._rng.sample(texts, min(len(texts), _BLOCKS_PER_EXCERPT)):
                if pool is self._sentences:
                    text = self._rng.choice(_SENTENCE_END.split(text.replace("\n", " ")))[:400]
                pool.append(text[:900].strip())
                if len(pool) > _POOL_SIZE:
                    pool[self._rng.randrange(_POOL_SIZE)] = pool.pop()

    def sample_sentence(self, max_words: int = 80) -> str:
        """Return a capitalized sentence of at most `max_words` words, ending in a period."""
        text = " ".join(self._rng.choice(self._sentences).split()[:max_words]).rstrip(",;:.")
        return f"{text[:1].upper()}{text[1:]}."

    def sample_verse(self, max_lines: int) -> list[str]:
        """Return up to `max_lines` consecutive lines of verse."""
        lines = self._rng.choice(self._stanzas).split("\n")
        start = self._rng.randrange(max(len(lines) - max_lines, 0) + 1)
        return lines[start : start + max_lines]

    def sample_note(self) -> str:
        """Return a real footnote without its marker."""
        return re.sub(r"^(\W+|\w{1,2}\W+(?=[A-Z]))", "", self._rng.choice(self._notes)) or "Ibid."

    def sample_words(self, max_count: int, text: str = "") -> str:
        """Return 1 to `max_count` consecutive words of `text`, or of a pooled sentence."""
        words = _WORD.findall(text) or _WORD.findall(self.sample_sentence()) or ["the"]
        start = self._rng.randrange(len(words))
        return " ".join(words[start : start + self._rng.randint(1, max_count)])

    def sample_name(self) -> str:
        """Return a capitalized word to stand for a surname."""
        return max(self.sample_words(4).split(), key=len).title()


def sample_roman_numeral(rng: random.Random) -> str:
    """Return an upper-case numeral from I to XXXIX, usually a small one."""
    return format_roman_numeral(10 * rng.choice((0, 0, 0, 0, 1, 2, 3)) + rng.choice(_UNITS))


def format_roman_numeral(number: int) -> str:
    """Return the upper-case numeral of a `number` from 1 to 39."""
    tens, unit = divmod(number, 10)
    return "X" * tens + ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")[unit]
