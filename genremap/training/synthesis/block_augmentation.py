"""Varying an excerpt's blocks before rendering: speakers, directions, quotations and tables."""

import random
import re

from genremap.core.document import SPEECH_TYPES, VERSE_TYPES, Block, BlockType
from genremap.training.synthesis.editorial_notes import NoteGenerator
from genremap.training.synthesis.text_pool import TextPool, sample_roman_numeral

_SPEAKER_FORMATS = ("{}.", "{}.", "{}.", "{}.", "{}:", "{}", "{}.—", "{},")
_DIRECTION_FORMATS = ("{}", "{}", "[{}", "[{}]", "({})")
_TABLE_RULES = ("", " ", " . . . ", " .... ", " | ", " — ")
_CAPTION_FORMATS = (
    "Fig. {number}.—{words}.",
    "{upper}.",
    "PLATE {roman}.",
    "[Illustration: {words}]",
)
_LINE_INITIAL = re.compile(r"\n[A-Z](?=[a-z])")


def augment_blocks(blocks: list[Block], pool: TextPool, rng: random.Random) -> list[Block]:
    """Return `blocks` as another printer and editor might have presented them."""
    length = sum(len(block.text) for block in blocks)
    literary_types = VERSE_TYPES | SPEECH_TYPES
    is_literary = 2 * sum(len(b.text) for b in blocks if b.type in literary_types) > length
    blocks = _restyle_drama(blocks, rng)
    if rng.random() < 0.08:
        blocks = [_lowercase_line_initials(block) for block in blocks]
    if rng.random() < 0.6:
        blocks = _insert_blocks(blocks, pool, rng)
    if rng.random() < (0.45 if is_literary else 0.35):
        characters_per_note = rng.choice(
            (150, 300, 500, 1500) if is_literary else (800, 2000, 4000)
        )
        blocks = NoteGenerator(pool, rng, is_literary).annotate_blocks(blocks, characters_per_note)
    return blocks


def _restyle_drama(blocks: list[Block], rng: random.Random) -> list[Block]:
    speaker_format, direction_format = rng.choice(_SPEAKER_FORMATS), rng.choice(_DIRECTION_FORMATS)
    change_case = rng.choice((str, str, str.upper, str.upper, str.title))
    name_length = rng.choice((3, 4, 5, 40, 40, 40))
    restyled = []
    for block in blocks:
        if block.type is BlockType.SPEAKER and (name := block.text.strip(".: ")):
            name = name if " " in name else name[:name_length]
            block = block._replace(text=speaker_format.format(change_case(name)))
        elif block.type is BlockType.STAGE_DIRECTION and not block.text.startswith("Enter"):
            block = block._replace(
                text=direction_format.format(block.text.strip("[]() ") or "Exit")
            )
        restyled.append(block)
    return restyled


def _lowercase_line_initials(block: Block) -> Block:
    """Imitate modern verse, whose lines need not start with a capital."""
    if block.type not in VERSE_TYPES:
        return block
    return block._replace(text=_LINE_INITIAL.sub(lambda match: match[0].lower(), block.text))


def _insert_blocks(blocks: list[Block], pool: TextPool, rng: random.Random) -> list[Block]:
    """Insert quoted verse, tables and captions after prose, and headnotes before poems."""
    quotation_rate, table_rate = rng.choice((0, 0.05, 0.15)), rng.choice((0, 0, 0.03, 0.1))
    headnote_rate, stanza_number_rate = rng.choice((0, 0.5)), rng.choice((0, 0, 0, 0.9))
    result: list[Block] = []
    for block in blocks:
        if block.type is BlockType.VERSE and result:
            if result[-1].type is BlockType.HEADING and rng.random() < headnote_rate:
                headnote = " ".join(pool.sample_sentence() for _ in range(rng.randint(1, 4)))
                result.append(Block(BlockType.PROSE, headnote, block.division))
            elif result[-1].type is BlockType.VERSE and rng.random() < stanza_number_rate:
                numeral = sample_roman_numeral(rng) + "."
                result.append(Block(BlockType.HEADING, numeral, block.division))
        result.append(block)
        if block.type is not BlockType.PROSE or len(block.text) < 150:
            continue
        if rng.random() < quotation_rate:
            if rng.random() < 0.7:
                introduction = block.text.rstrip(".,;:") + rng.choice((":", ": —", ":—", "—", ","))
                result[-1] = block._replace(text=introduction)
            quote_mark = rng.choice(('"', '" ', "'", "' ", ""))
            verse = "\n".join(pool.sample_verse(rng.choice((2, 2, 3, 4, 4, 6, 8, 14))))
            text = quote_mark + verse + quote_mark.strip()
            result.append(Block(BlockType.VERSE, text, block.division))
        elif rng.random() < table_rate:
            text = rng.choice((_generate_table, _generate_caption))(pool, rng)
            result.append(Block(BlockType.OTHER, text, block.division))
    return result


def _generate_table(pool: TextPool, rng: random.Random) -> str:
    separator = rng.choice(_TABLE_RULES) or "\n"
    column_count, max_value = rng.choice((1, 1, 2, 4)), rng.choice((20, 500, 90_000))
    rows = (
        pool.sample_words(3).capitalize()
        + separator
        + " ".join(f"{rng.randint(0, max_value):,}" for _ in range(column_count))
        for _ in range(rng.randint(3, 14))
    )
    return "\n".join(rows)


def _generate_caption(pool: TextPool, rng: random.Random) -> str:
    words = pool.sample_words(7).capitalize()
    return rng.choice(_CAPTION_FORMATS).format(
        number=rng.randint(1, 90), words=words, upper=words.upper(), roman=sample_roman_numeral(rng)
    )
