"""Generating the notes of annotated editions, which the TEI sources hardly contain."""

import random
from itertools import count

from genremap.core.document import Block, BlockType
from genremap.training.synthesis.text_pool import TextPool, sample_roman_numeral

_ANNOTATED_TYPES = frozenset(
    {BlockType.PROSE, BlockType.VERSE, BlockType.PROSE_SPEECH, BlockType.VERSE_SPEECH}
)
# Reference marks, with what OCR commonly makes of them.
_MARKER_SEQUENCES = (
    "123456789",
    "123456789",
    "1234",
    "12*'\"6",
    "***1*?",
    "*†‡§",
    "*t*fJ*+§",
    "^^'*•",
    "abcdefgh",
)
_MARKER_FORMATS = (*["{} "] * 10, "{}", "{}. ", "({}) ", "[{}] ", "[Footnote {}: ")
_CITATION_TEMPLATES = (
    "{name}, {title}, vol. {volume}. p. {number}.",
    "{name}'s {title}, {volume}. {number}.",
    "See {name}, {title} ({year}), pp. {number} ff.",
    "Ibid., p. {number}.",
    "{name}, op. cit., p. {number}.",
    "Cf. {title}, {volume}. {number}.",
    "{title}, Act {act}. Sc. {volume}.",
    "{name} to {title}, March {line}, {year}.",
    "MS. {number}, f. {line}.",
)
_QUOTATION_INTRODUCTIONS = (
    "So, in {title}:",
    "Again, in {name}'s {title}, {year}:",
    "Thus {name}:",
    "Compare {title}, {volume}. {number}:",
    "Cf. {name}, {title}:",
    "As in {title}, by {name}:",
    "The first edition reads:",
)
_WITNESSES = (
    "Q1",
    "Q2",
    "Qq",
    "Ff",
    "F1",
    "F2, 3",
    "MS.",
    "A",
    "B, C",
    "4to",
    "ed. {year}",
    "{name}",
)
_LEMMA_FORMATS = ("{}] ", "— {} —] ", "{},] ", "{}.] ", "{}: ", "{}, ", "{}. ", "{}—", "'{}:' ")


class NoteGenerator:
    """One edition's notes. The conventions are drawn once, and the content for each note."""

    def __init__(self, pool: TextPool, rng: random.Random, is_literary: bool) -> None:
        self._pool, self._rng = pool, rng
        styles = [self._generate_comment, self._generate_citation, pool.sample_note]
        if is_literary:
            styles += [self._generate_commentary] * 3
            styles += [self._generate_gloss, self._generate_gloss, self._generate_collation]
        self._styles = rng.sample(styles, 2)
        self._lemma_format = (
            rng.choice(_LEMMA_FORMATS) if is_literary and rng.random() < 0.8 else ""
        )
        self._uses_line_numbers = is_literary and rng.random() < 0.4
        self._markers = rng.choice(_MARKER_SEQUENCES)
        self._marker_format = rng.choice(_MARKER_FORMATS)
        self._line_number_format = rng.choice(("{}. ", "{} ", "{}. ", "Line {}. ", "Ver. {}. "))
        self._signature_format = rng.choice(("", "", " {}.", " {}.", "—{}.", " [{}.]"))
        self._editors = [
            rng.choice((pool.sample_name().upper(), pool.sample_name(), "Ed")) for _ in range(4)
        ]
        self._quote_mark = rng.choice(('" ', '"', "'", "“", ""))
        self._runs_on = rng.random() < 0.15

    def annotate_blocks(self, blocks: list[Block], characters_per_note: float) -> list[Block]:
        """Insert a note after a block for about every `characters_per_note` of its text."""
        annotated, note_indices, offset = [], count(), 0
        for block in blocks:
            notes: list[str] = []
            if block.type in _ANNOTATED_TYPES:
                offset += len(block.text)
                expected_count = len(block.text) / characters_per_note
                for _ in range(min(int(expected_count + self._rng.random()), 6)):
                    marker = self._markers[next(note_indices) % len(self._markers)]
                    if self._uses_line_numbers:
                        prefix = self._line_number_format.format(
                            offset // 40 % 400 + len(notes) + 1
                        )
                    else:
                        prefix = self._marker_format.format(marker)
                        block = block._replace(text=self._insert_marker(block.text, marker))
                    notes.append(prefix + self._generate_note(block.text))
            if notes and self._runs_on:
                notes = [" ".join(notes)]
            annotated += [block, *(Block(BlockType.FOOTNOTE, n, block.division) for n in notes)]
        return annotated

    def _insert_marker(self, text: str, marker: str) -> str:
        index = text.find(self._rng.choice(" \n,."), self._rng.randrange(len(text)))
        return text + marker if index < 0 else text[:index] + marker + text[index:]

    def _generate_note(self, annotated_text: str) -> str:
        lemma = self._lemma_format.format(self._pool.sample_words(5, annotated_text))
        if self._rng.random() < 0.1:
            lemma = lemma.upper()
        return lemma + self._styles[self._rng.random() < 0.25]()

    def _fill_template(self, template: str) -> str:
        pool, rng = self._pool, self._rng
        return template.format(
            name=pool.sample_name(),
            title=pool.sample_words(4).title(),
            year=rng.randint(1550, 1920),
            number=rng.randint(1, 450),
            line=rng.randint(1, 28),
            act=sample_roman_numeral(rng),
            volume=sample_roman_numeral(rng).lower(),
        )

    def _generate_signature(self) -> str:
        signature = self._signature_format.format(self._rng.choice(self._editors))
        return signature.replace(" ", "\n", 1) if self._rng.random() < 0.25 else signature

    def _generate_citation(self) -> str:
        return self._fill_template(self._rng.choice(_CITATION_TEMPLATES))

    def _generate_gloss(self) -> str:
        gloss = self._pool.sample_words(6)
        gloss = self._rng.choice((gloss, gloss.capitalize(), f"i.e. {gloss}", f"That is, {gloss}"))
        return f"{gloss}. {self._generate_citation()}" if self._rng.random() < 0.2 else gloss + "."

    def _generate_collation(self) -> str:
        readings = (
            f"{self._pool.sample_words(2)} {self._fill_template(self._rng.choice(_WITNESSES))}"
            for _ in range(self._rng.randint(1, 4))
        )
        return "; ".join(readings) + "."

    def _generate_comment(self) -> str:
        sentences = [self._pool.sample_sentence(30) for _ in range(self._rng.choice((1, 1, 2, 4)))]
        if self._rng.random() < 0.3:
            sentences.append(self._generate_citation())
        return " ".join(sentences) + self._generate_signature()

    def _generate_commentary(self) -> str:
        """Return a variorum note: comments by several editors, with quoted verse."""
        paragraphs = []
        for _ in range(self._rng.choice((1, 1, 1, 2, 2, 3, 6))):
            if self._rng.random() < 0.5:
                paragraphs.append(self._generate_comment())
                continue
            introduction = self._fill_template(self._rng.choice(_QUOTATION_INTRODUCTIONS))
            if self._rng.random() < 0.6:
                introduction = f"{self._pool.sample_sentence(20)} {introduction}"
            lines = self._pool.sample_verse(self._rng.choice((1, 1, 2, 2, 3, 5, 9)))
            separator = "\n" + self._quote_mark * (self._quote_mark == '" ')
            quotation = self._quote_mark + separator.join(lines) + self._quote_mark.strip()
            paragraphs.append(f"{introduction}\n{quotation}{self._generate_signature()}")
        return "\n".join(paragraphs)
