"""Inferring block types and divisions where a format does not mark them up."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby

from genremap.core.document import Block, BlockType, Division, DivisionKind, Document, Part
from genremap.core.volume import Record, normalize_newlines
from genremap.io.text_decoding import transcode_to_utf8
from genremap.layout.gutenberg import find_boilerplate, parse_header
from genremap.layout.title_page import complete_record

_MAX_HEADING_LENGTH = 150
_MIN_FULL_LINE_LENGTH = 55  # a shorter line of hard-wrapped text was broken on purpose
_PARAGRAPH_BREAK = re.compile(r"(\n(?:[ \t]*+\n)++)")
_NUMBERED_HEADING = re.compile(
    r"(?:Chapter|Book|Part|Canto|Act|Scene|Letter|Section|Volume|Stave|CHAPTER|SCENE|ACT)"
    r" (?:[0-9]+|[IVXLC]+|[Tt]he \w+|[A-Z]\w+)\b(?! [a-z])|[0-9]{1,3}\.?$"
)
_CAPITALIZED_LINE = re.compile(r"\n[ \"'“‘(_]*+[A-Z]")
_TABULAR_LINE = re.compile(r"\S(?: {3,}+|(?: ?\.){4,}+ ?)\S|[0-9]$", re.M)
_FOOTNOTE = re.compile(r"\[Footnote ?([^:\]]{0,8}): ?|(?=\[[0-9A-Z*]{1,3}\] )")
_CAPTION = re.compile(r"\[(?:Illustration|Sidenote):? ?")
_SPEAKER = re.compile(
    r"_?((?:(?:Mrs?|MRS?|Dr|DR|St|[0-9]\w{0,2})\.? )?"
    r"[A-Z][\w'’-]{0,20}+(?: [A-Z][\w'’-]{0,20}+){0,4})"
    r"(?:_?[.:]_?(?:--|—|\s|$)|_?(?= _?[\[(])|\n|$)"
)
# Words that recur at the start of paragraphs outside plays.
_NOT_A_SPEAKER = re.compile(
    r"[IVXLC]+|Mrs?|Dr|St|No|Yes|Fig|[A-Z]"
    r"|(?i:scene|act|chapter|song|sonnet|epigram|note|moral|the same|another)\b.*"
)
_STAGE_DIRECTION = re.compile(r"_?(?:[\[(]|Enter\b|Re-enter\b|Exit\b|Exeunt\b)")
_HEADING_KINDS = {
    DivisionKind.CONTENTS: r"(?:table of )?contents|(?:list of )?(?:illustrations|plates)$",
    DivisionKind.PREFACE: r"(?:\w+['’]s )?(?:preface|prefatory|foreword|introduction$)"
    r"|to the reader|acknowledge?ments?",
    DivisionKind.DEDICATION: r"dedicat(?:ion|ed)",
    DivisionKind.INDEX: r"(?:general |alphabetical )?index\b|glossary",
    DivisionKind.ADVERTISEMENT: r"advertisements|(?:\w+ ){0,2}by the same author",
    DivisionKind.ERRATA: r"errat(?:a|um)|transcriber['’]?s?['’]? notes?",
    DivisionKind.CAST_LIST: r"dramatis person|(?:the )?(?:cast of )?(?:characters|persons)"
    r"(?:$| (?:of|in) the | represented)",
    DivisionKind.NOTES: r"(?:foot|end)?notes(?:$| to )",
    DivisionKind.APPENDIX: r"appendi(?:x|ces)",
    DivisionKind.BIBLIOGRAPHY: r"bibliography",
}
_HEADING_KIND = re.compile(
    "|".join(f"(?P<{kind.name}>{pattern})" for kind, pattern in _HEADING_KINDS.items()), re.I
)
_LIST_KINDS = {DivisionKind.CONTENTS, DivisionKind.INDEX, DivisionKind.CAST_LIST}


def parse_text(content: bytes) -> Document:
    """Parse plain text that has no page breaks, unwrapping its prose."""
    return _parse_decoded_text(
        normalize_newlines(transcode_to_utf8(content)).decode(errors="replace")
    )


def parse_gutenberg_record(head: str) -> Record:
    """Return the record in the header and title page at the `head` of a Gutenberg text."""
    spans = find_boilerplate(head)
    if not spans or spans[0][0]:
        return Record()
    return _parse_decoded_text(head[: spans[0][1] + 3000]).record


def _parse_decoded_text(text: str) -> Document:
    blocks: list[Block] = []
    record = Record()
    for start, end, division in split_at_boilerplate(text):
        blocks += parse_paragraphs(text[start:end], division)
        if not start and division.kind is DivisionKind.BOILERPLATE:
            record = parse_header(text[:end])
    blocks = infer_structure(blocks)
    return Document(blocks, complete_record(record, blocks))


def split_at_boilerplate(text: str) -> list[tuple[int, int, Division]]:
    """Return the start, end and division of each span of `text`, boilerplate or not."""
    spans, position = [], 0
    for start, end in find_boilerplate(text):
        part = Part.BACK if start else Part.FRONT
        spans += [(position, start, Division())]
        spans += [(start, end, Division(part, DivisionKind.BOILERPLATE))]
        position = end
    spans.append((position, len(text), Division()))
    return [span for span in spans if span[0] < span[1]]


def is_heading(paragraph: str, follows_gap: bool) -> bool:
    """Return whether a stripped paragraph is a heading. A gap is several blank lines."""
    if len(paragraph) > _MAX_HEADING_LENGTH or paragraph[0] in "\"“'‘[(":
        return False
    if paragraph.isupper() or _NUMBERED_HEADING.match(paragraph):
        return True
    is_short = len(paragraph) < _MIN_FULL_LINE_LENGTH and "\n" not in paragraph
    return follows_gap and is_short and paragraph[0].isalnum() and paragraph[-1] not in ',;:"”'


def parse_paragraphs(text: str, division: Division) -> Iterator[Block]:
    """Yield a block for each paragraph of hard-wrapped `text`."""
    pieces = _PARAGRAPH_BREAK.split(text)
    for separator, piece in zip(["\n\n\n", *pieces[1::2]], pieces[::2], strict=True):
        if not (paragraph := piece.strip()):
            continue
        if is_heading(paragraph, separator.count("\n") > 2):
            block_type = BlockType.HEADING
        else:
            block_type = infer_block_type(paragraph)
        if block_type is not BlockType.PROSE:
            lines = [" ".join(line.split()) for line in paragraph.split("\n")]
            yield Block(block_type, "\n".join(filter(None, lines)), division)
        elif len(paragraph) > 200 * (paragraph.count("\n") + 1):  # a paragraph on each line
            lines = [" ".join(line.split()) for line in paragraph.split("\n")]
            yield from (Block(block_type, line, division) for line in lines if line)
        else:
            yield Block(block_type, " ".join(paragraph.split()), division)


def infer_block_type(paragraph: str) -> BlockType:
    """Classify prose, verse and tables by the lengths, initials and endings of the lines."""
    break_count = paragraph.count("\n")
    if not break_count or paragraph.startswith(("[Footnote", "[Illustration")):
        return BlockType.PROSE
    mean_length = paragraph.rindex("\n") / break_count
    has_short_lines = mean_length < _MIN_FULL_LINE_LENGTH
    capital_count = len(_CAPITALIZED_LINE.findall(paragraph))
    has_capitals = break_count > 2 and capital_count > 0.8 * break_count and mean_length < 100
    if not (has_short_lines or has_capitals):
        return BlockType.PROSE
    if len(_TABULAR_LINE.findall(paragraph)) > 0.6 * (break_count + 1):
        return BlockType.OTHER
    return BlockType.VERSE if 2 * capital_count >= break_count else BlockType.PROSE


def mark_boilerplate(blocks: list[Block]) -> tuple[list[Block], Record]:
    """Return `blocks` with Project Gutenberg's boilerplate marked, and its header's record."""
    text = "\n\n".join(block.text for block in blocks)
    spans = split_at_boilerplate(text)
    if all(division.kind is not DivisionKind.BOILERPLATE for _, _, division in spans):
        return blocks, Record()
    marked, span_index = [], 0
    offsets = accumulate((len(block.text) + 2 for block in blocks), initial=0)
    for block, offset in zip(blocks, offsets, strict=False):
        if block.type is BlockType.PAGE_BREAK:
            marked.append(block)
            continue
        block_end = offset + len(block.text)
        while True:
            start, end, division = spans[span_index]
            if fragment := text[max(start, offset) : min(end, block_end)].strip():
                own = division if division.kind is DivisionKind.BOILERPLATE else block.division
                marked.append(Block(block.type, fragment, own, block.is_continuation))
            if end >= block_end:
                break
            span_index += 1
    _, end, division = spans[0]
    return marked, parse_header(text[:end]) if division.kind else Record()


def infer_structure(blocks: list[Block]) -> list[Block]:
    """Return `blocks` with notes, captions, speeches and divisions inferred from their text."""
    blocks = list(_join_verse_lines(_unwrap_bracketed_blocks(blocks)))
    return _infer_divisions(_infer_speeches(blocks))


def _join_verse_lines(blocks: Iterable[Block]) -> Iterator[Block]:
    """Make one block of verse whose every line was set as a paragraph."""

    def get_run_key(block: Block) -> Division | None:
        is_line = block.type is BlockType.PROSE and len(block.text) < 70 and "\n" not in block.text
        return block.division if is_line else None

    for division, group in groupby(blocks, get_run_key):
        run = list(group)
        if division and len(run) >= 4:
            text = "\n".join(block.text for block in run)
            if is_running_verse(text):
                run = [Block(BlockType.VERSE, text, division)]
        yield from run


def is_running_verse(text: str) -> bool:
    """Return whether `text` is verse: its lines have capitals, and many end in commas."""
    break_count = text.count("\n")
    has_commas = 4 * (text.count(",\n") + text.count(";\n")) >= break_count > 0
    return has_commas and 2 * len(_CAPITALIZED_LINE.findall(text)) >= break_count


def _unwrap_bracketed_blocks(blocks: list[Block]) -> Iterator[Block]:
    """Interpret the Distributed Proofreaders' [Footnote 1: ...] and [Illustration: ...]."""
    for block in blocks:
        if not block.text.startswith("[") or block.type is BlockType.PAGE_BREAK:
            yield block
        elif note := _FOOTNOTE.match(block.text):
            text = f"{note[1] or ''} {block.text[note.end() :].removesuffix(']')}".strip()
            if text:
                yield block._replace(type=BlockType.FOOTNOTE, text=text)
        elif caption := _CAPTION.match(block.text):
            if text := block.text[caption.end() :].removesuffix("]").strip():
                yield block._replace(type=BlockType.OTHER, text=text)
        else:
            yield block


def _infer_speeches(blocks: list[Block]) -> list[Block]:
    """Mark speeches wherever many blocks start with names that recur."""
    matches = [_SPEAKER.match(block.text) for block in blocks]
    name_counts = Counter(match[1] for match in matches if match)
    names = {
        name
        for name, count in name_counts.items()
        if count >= 5 and not _NOT_A_SPEAKER.fullmatch(name)
    }
    is_speech = [bool(match and match[1] in names) for match in matches]
    totals = [0, *accumulate(is_speech)]
    if totals[-1] < 20 or len(names) < 2:
        return blocks
    marked = []
    for index, (block, match) in enumerate(zip(blocks, matches, strict=True)):
        nearby_count = totals[min(index + 12, len(blocks))] - totals[max(index - 12, 0)]
        is_text = block.type in (BlockType.PROSE, BlockType.VERSE)
        is_speaker = is_speech[index] and (is_text or block.type is BlockType.HEADING)
        if nearby_count < 6 or block.division.kind or block.type is BlockType.PAGE_BREAK:
            marked.append(block)
            continue
        division, text = Division(Part.BODY, DivisionKind.PLAY), block.text
        block_type = block.type
        if is_speaker and match:
            marked.append(Block(BlockType.SPEAKER, match[0].strip(), division))
            text = text[match.end() :].strip()
        if is_text and not is_speaker and _STAGE_DIRECTION.match(text):
            block_type = BlockType.STAGE_DIRECTION
        elif is_text or is_speaker:
            is_verse = block_type is BlockType.VERSE
            block_type = BlockType.VERSE_SPEECH if is_verse else BlockType.PROSE_SPEECH
        if text:
            marked.append(Block(block_type, text, division, block.is_continuation))
    return marked


def _infer_divisions(blocks: list[Block]) -> list[Block]:
    """Name each division after its heading. What precedes the first long block is a title page."""
    total_length = sum(len(block.text) for block in blocks)
    marked: list[Block] = []
    division = Division(Part.FRONT, DivisionKind.TITLE_PAGE)
    position = heading_run = 0
    for block in blocks:
        block_type, text = block.type, block.text
        position += len(text)
        if block.division != Division() or block_type is BlockType.PAGE_BREAK:
            if block.division.kind is DivisionKind.PLAY:
                division = Division()
            marked.append(block)
            continue
        is_listing = division.kind in _LIST_KINDS or division.kind is DivisionKind.TITLE_PAGE
        if block_type is BlockType.HEADING:
            heading_run += 1
            if match := _HEADING_KIND.match(text.strip("_*[]:. ")):
                kind = DivisionKind[match.lastgroup or ""]
                division = Division(_get_part(position / total_length), kind)
            elif heading_run == 1 and not is_listing:
                division = Division()
        else:
            is_running_text = len(text) > 300 if block_type is BlockType.PROSE else len(text) > 120
            is_running_text &= block_type is BlockType.PROSE or block_type is BlockType.VERSE
            if is_listing and is_running_text and not _is_list_entry(block, division):
                # The headings just before this block open the text, not close the list.
                division = Division()
                has_number = heading_run > 1 and _NUMBERED_HEADING.match(marked[-2].text)
                for index in range(
                    len(marked) - (2 if has_number else min(heading_run, 1)), len(marked)
                ):
                    marked[index] = marked[index]._replace(division=division)
            elif division.kind in _LIST_KINDS:
                block_type = BlockType.OTHER
            heading_run = 0
        marked.append(Block(block_type, text, division, block.is_continuation))
    return marked


def _is_list_entry(block: Block, division: Division) -> bool:
    """Return whether a long block still belongs to a list."""
    if division.kind is DivisionKind.INDEX and division.part is Part.BACK:
        return True
    if block.type is BlockType.PROSE:
        return block.text.count("--") > 4 or len(re.findall("[0-9]+", block.text)) > 8
    return not is_running_verse(block.text)


def _get_part(relative_position: float) -> Part:
    if relative_position < 0.2:
        return Part.FRONT
    return Part.BACK if relative_position > 0.7 else Part.BODY
