"""Invented books whose lines have known types. Each page is a list of (type, text) pairs."""

import random
import textwrap

from genremap.core.volume import Volume

SENTENCES = [
    "The carrier came up from the valley later than usual that evening, and nobody met him.",
    "She had been told so often that the house would be sold, that she had ceased to believe it.",
    "There was a lamp burning in the mill, which had not been worked since the death of her uncle.",
    "He stood for some time at the gate, with his hat in his hand, as if he had lost his way.",
    "It was agreed between them that nothing should be said until the letter had been answered.",
    "The rain had stopped by the time they reached the bridge, but the road was still under water.",
    "Her brother, who had never liked the scheme, now declared that he had foreseen it all along.",
    "When the door was opened at last, they found the room empty and the fire nearly out.",
    "I do not know that any of us slept that night, though we all said so in the morning.",
]
COUPLETS = [
    ("The evening gathers on the silent hill,", "And all the voices of the vale are still;"),
    ("No more the reaper bends above the grain,", "Nor sings the linnet in the narrow lane."),
    (
        "O gentle star, that lead'st the wanderer home,",
        "Shine on the waters where my brothers roam!",
    ),
    ("Thy light shall linger when the day is fled,", "And keep its vigil o'er the quiet dead."),
    ("So fades the rose, and so the leaf must fall,", "And winter's mantle cover each and all;"),
    ("Yet in my heart one little flame shall burn,", "Till with the swallow thou at last return."),
    ("The bell is tolling from the ivied tower,", "And dews lie heavy on the folded flower;"),
]
SPEECHES = [
    "I tell you, sir, I will not stir a step till you have given me the key of the garden.",
    "Madam, you do me wrong.",
    "What, is the fellow gone? Then we are all undone, and my uncle will hear of it by noon.",
    "Nay, but hear me.",
    "Pray, what have I to do with your uncle? Let him come, and I will tell him so to his face.",
    "You shall have it to-morrow, upon my honour; but not a word of this to the Captain.",
    "Well, well, I am dumb.",
]
NOTES = [
    "1 — the key of the garden.] The first edition reads gate, which is followed by most of the "
    "later editors. See the note on Act II. Sc. iv. HARGOOD.",
    "2 — I am dumb.] That is, I will say no more. So, in The Miller's Holiday, 1631, p. 44, where "
    "the same phrase is used by the clown. PENNICK.",
]


def wrap_lines(line_type, text, width):
    return [(line_type, line) for line in textwrap.wrap(text, width, break_on_hyphens=False)]


def add_running_headers(bodies, title):
    headers = (f"{title} {n}" if n % 2 else f"{n} {title}" for n in range(20, 20 + len(bodies)))
    return [[("running_header", text), *body] for text, body in zip(headers, bodies, strict=True)]


def create_novel(page_count=24):
    """Return prose in which every third page quotes four lines of verse."""
    rng, bodies = random.Random(1), []
    for page in range(page_count):
        body = wrap_lines("prose", " ".join(rng.sample(SENTENCES, 6)), 56)
        if page % 3 == 1:
            body += wrap_lines("prose", "Then she took down the book, and read aloud:", 56)
            body += [("verse", line) for couplet in rng.sample(COUPLETS, 2) for line in couplet]
        bodies.append(body + wrap_lines("prose", " ".join(rng.sample(SENTENCES, 8)), 56))
    return add_running_headers(bodies, "THE HOUSE BY THE MILL.")


def create_poems(page_count=24):
    """Return pages of five quatrains, separated by blank lines."""
    rng, bodies = random.Random(2), []
    for _ in range(page_count):
        body = []
        for _ in range(5):
            body += [("", "")] + [("verse", x) for pair in rng.sample(COUPLETS, 2) for x in pair]
        bodies.append(body)
    return add_running_headers(bodies, "SONGS OF THE VALLEY.")


def create_play(page_count=24, has_notes=True, has_headers=True):
    """Return a play in which every page starts with one of two speakers on a line of its own."""
    rng, bodies = random.Random(3), []
    for _ in range(page_count):
        body = []
        for index in range(9):
            body.append(("drama", ("SIR GILES.", "LADY MARROW.")[index % 2]))
            body += wrap_lines("drama", rng.choice(SPEECHES), 50)
        bodies.append(body + [x for n in NOTES * has_notes for x in wrap_lines("footnote", n, 64)])
    return add_running_headers(bodies, "THE GARDEN KEY.") if has_headers else bodies


def get_page_texts(book, *line_types):
    """Return each page's text, with only its lines of `line_types` if any are given."""
    return [
        "\n".join(text for line_type, text in page if line_type in line_types or not line_types)
        for page in book
    ]


def create_volume(book):
    return Volume("book", [text.encode() for text in get_page_texts(book)])
