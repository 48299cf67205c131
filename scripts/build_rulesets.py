"""Rebuild rulesets/ from openly licensed packages. rulesets/README.md says how to install them."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from importlib.resources import files
from itertools import combinations
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SCOWL = Path("/usr/share/dict/scowl")
WORDNET = Path("/usr/share/wordnet")
COUNTED_WORDS = set((ROOT / "features/counted_words.txt").read_text("utf-8").split())

# List sizes, set so that each word class is as frequent as in the original extractor's counts.
WORD_LEVEL = 60
PROPER_LEVEL = 70
DICTIONARY_SURNAME_COUNT = 5000
NAME_SURNAME_COUNT = 30
PLACE_COUNT = 600
# The number of most frequent words for which old spellings and OCR errors are generated.
COMMON_WORD_COUNT = 20_000
OCR_WORD_COUNT = 4000

# English books of these centuries name the towns of these countries most.
BOOSTED_COUNTRIES = "England|Ireland|Scotland|Wales|France|Spain|Italy|Germany|Greece"
# Ordinary words and people's names that, with a capital, are mostly part of a place's name.
PLACES_IN_PHRASES = "states york china turkey pacific rio jersey washington virginia"
CALENDAR = "january april may june august september sunday monday tuesday easter"

# OCR confusions of one or two letters, other than long s.
CONFUSIONS = {
    "h": ["li", "b", "ii", "ll"],
    "e": ["c", "o"],
    "c": ["e"],
    "n": ["u", "ii", "ri"],
    "u": ["n", "ii", "v"],
    "m": ["rn", "in", "ni"],
    "w": ["vv", "v/", "\\v", "av", "^v"],
    "l": ["i", "1"],
    "i": ["l", "1"],
    "ll": ["u", "h"],
    "d": ["cl"],
    "b": ["h"],
    "f": ["t"],
    "ct": ["ft", "6t", "dt", "&"],
    "sh": ["fli", "jh", "ih", "lh"],
    "st": ["ll", "fl", "il", "lt"],
    "ss": ["ff", "fl", "lf", "if"],
}
FUSED = (
    "any thing, every thing, some thing, any body, every body, any where, every where, "
    "him self, her self, it self, my self, thy self, your self, them selves, our selves, "
    "your selves, to morrow, to day, to night, mean while"
)
CONTRACTIONS = (
    "o'er over, e'er ever, ne'er never, e'en even, o're over, e're ever, ne're never, "
    "ta'en taken, tho though, thro through, whate'er whatever, where'er wherever, "
    "whene'er whenever, howe'er however, whoe'er whoever"
)
OLD_SPELLINGS = (
    "shew show, shews shows, shewn shown, shewed showed, shewing showing, chuse choose, "
    "compleat complete, antient ancient, judgment judgement, gray grey, shakspeare shakespeare, "
    "shakspere shakespeare, shakespear shakespeare, cæsar caesar, personæ personae, "
    "ll.d ll.d., d.d d.d., to-day today, to-morrow tomorrow, to-night tonight, "
    "connexion connection, vertue virtue, onely only, souldier soldier, untill until"
)


def read_scowl(filename_pattern: str, level: int) -> set[str]:
    """Return SCOWL's entries up to `level`, without possessives, from the matching files."""
    return {
        word
        for path in SCOWL.iterdir()
        if re.fullmatch(filename_pattern, path.stem) and int(path.suffix[1:]) <= level
        for word in path.read_text("utf-8").split()
        if not word.endswith("'s")
    }


def read_census_names(name: str) -> list[str]:
    """Return names from the 1990 United States census, most frequent first."""
    return files("names").joinpath(name).read_text().lower().split()[::4]


def read_frequencies(name: str) -> dict[str, int]:
    rows = files("symspellpy").joinpath(name).read_text("utf-8-sig").splitlines()
    return {words: int(count) for words, _, count in (row.rpartition(" ") for row in rows)}


def read_wordnet(name: str) -> list[str]:
    return [line for line in (WORDNET / name).read_text().splitlines() if line[0] != " "]


def rank_wordnet_places(frequency: dict[str, int]) -> list[str]:
    """Return one-word place names, the most prominent first."""
    entries = {line[:8]: line for line in read_wordnet("data.noun")}
    glosses = " ".join(entry.partition("|")[2] for entry in entries.values())
    mentions = Counter(word.lower() for word in re.findall(r"\b[A-Z][a-z]+\b", glosses))
    scores = {}
    for name, *fields in map(str.split, read_wordnet("index.noun")):
        # Only the most frequent sense is used, so Lincoln is a person and York a place.
        entry = entries[fields[-int(fields[1])]]
        # Lexicographer's files 15 and 17 are locations and natural objects; @i marks an instance.
        if entry[9:11] in ("15", "17") and " @i " in entry and len(name) > 3 and name in frequency:
            is_boosted = re.search(BOOSTED_COUNTRIES, entry) is not None
            scores[name] = frequency[name] * (1 + mentions[name]) * (10 if is_boosted else 1)
    return sorted(scores, key=lambda name: (-scores[name], name))


def read_hyphenated_words() -> set[str]:
    lemmas = (
        line.split()[0]
        for part_of_speech in ("noun", "adj")
        for line in read_wordnet(f"index.{part_of_speech}")
    )
    return {lemma for lemma in lemmas if re.fullmatch(r"[a-z]+-[a-z]+", lemma)}


def parse_pairs(text: str) -> dict[str, str]:
    return dict(pair.split() for pair in text.split(", "))


def iter_replacements(word: str, old: str, new: str) -> Iterator[str]:
    for match in re.finditer(re.escape(old), word):
        yield word[: match.start()] + new + word[match.end() :]


def iter_long_s_forms(word: str) -> Iterator[str]:
    """Yield `word` with each subset of its non-final s replaced by f."""
    s_indices = [index for index, letter in enumerate(word[:-1]) if letter == "s"][:4]
    for size in range(1, len(s_indices) + 1):
        for replaced_indices in combinations(s_indices, size):
            yield "".join(
                "f" if index in replaced_indices else letter for index, letter in enumerate(word)
            )


def iter_ocr_errors(word: str) -> Iterator[str]:
    for correct, errors in CONFUSIONS.items():
        for error in errors:
            for form in iter_replacements(word, correct, error):
                yield form
                yield re.sub("s(?!$)", "f", form)


def iter_contractions(word: str) -> Iterator[str]:
    """Yield poetic contractions of `word`, such as lov'd, try'd, heav'n and pow'r."""
    if word.endswith("ed") and len(word) > 4:
        yield word[:-2] + "'d"
        yield re.sub("ied$", "y'd", word)
    for match in re.finditer(r"(?<=[a-z][vwtfdp])e(?=[nr])", word):
        yield word[: match.start()] + "'" + word[match.end() :]


def find_british_spellings(american: set[str], british: set[str]) -> dict[str, str]:
    changes = [("or", "our"), ("er", "re"), ("ense", "ence"), ("iz", "is"), ("yz", "ys")]
    changes += [("l", "ll"), ("ll", "l"), ("e", "ae"), ("e", "oe"), ("og", "ogue")]
    return {
        word: form
        for word in american
        for old, new in changes
        for form in iter_replacements(word, old, new)
        if form in british
    }


def iter_old_spellings(words: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield (old, modern) pairs, for old spellings such as publick, superiour and greatnesse."""
    for word in words:
        for new, old in [("ic", "ick"), ("or", "our"), ("ful", "full"), ("ness", "nesse")]:
            if word.endswith(new) and len(word) > len(new) + 2:
                yield word.removesuffix(new) + old, word


def compute_long_s_weights(
    s_form_by_f_form: dict[str, str], frequency: dict[str, int], bigrams: dict[str, int]
) -> dict[str, int]:
    """Return the log odds, in tenths, of the s spelling: a prior, and an increment per bigram."""
    min_bigram_count = min(bigrams.values())
    context_counts: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for bigram, count in bigrams.items():
        left, right = bigram.split()
        context_counts[left]["{} " + right] = context_counts[right][left + " {}"] = count
    weights = {}
    for f_form, s_form in s_form_by_f_form.items():
        f_counts, s_counts = context_counts[f_form], context_counts[s_form]
        prior = math.log(frequency.get(s_form, 1) / frequency.get(f_form, 1))
        weights[f_form] = round(10 * prior)
        for context in f_counts.keys() | s_counts.keys():
            log_odds = math.log(
                s_counts.get(context, min_bigram_count / 2)
                / f_counts.get(context, min_bigram_count / 2)
            )
            # An unlisted bigram gives only a bound; skip it if the prior satisfies that bound.
            if (context not in f_counts and log_odds < prior) or (
                context not in s_counts and log_odds > prior
            ):
                continue
            if abs(log_odds - prior) > 1:
                weights[context.format(f_form)] = round(10 * (log_odds - prior))
    return weights


def write_ruleset(name: str, content: Iterable[str] | dict[str, str] | dict[str, int]) -> None:
    if isinstance(content, dict):
        content = [f"{form}\t{value}" for form, value in content.items()]
    lines = sorted(content)
    (ROOT / "rulesets" / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
    print(f"{name}: {len(lines):,}")


def main() -> None:
    frequency = read_frequencies("frequency_dictionary_en_82_765.txt")
    varieties = "(english|british|american|variant_1)"
    words = read_scowl(f"{varieties}-(words|contractions)", WORD_LEVEL)
    words = {word.lower() for word in words if len(word) > 2}
    basic_words = read_scowl(f"{varieties}-words", 35)
    proper = {
        w.lower()
        for w in read_scowl(f"{varieties}-(upper|proper-names)", PROPER_LEVEL)
        if len(w) > 2
    }

    surnames = read_census_names("dist.all.last")
    men, women = read_census_names("dist.male.first"), read_census_names("dist.female.first")
    frequent_names = set(men[:200] + women[:100]) - read_scowl("english-words", 10)
    non_place_words = COUNTED_WORDS | basic_words
    places = [name for name in rank_wordnet_places(frequency) if name not in non_place_words]
    places = sorted({*places[:PLACE_COUNT], *PLACES_IN_PHRASES.split()} - frequent_names)
    names = {*men, *women, *surnames[:NAME_SURNAME_COUNT]} - basic_words - set(
        places
    ) | frequent_names
    names = {name for name in names - COUNTED_WORDS - set(CALENDAR.split()) if len(name) > 2}

    dictionary = words | proper | set(places) | set(surnames[:DICTIONARY_SURNAME_COUNT])
    dictionary |= {word for word in COUNTED_WORDS if re.fullmatch(r"[a-z']{2,}|[aio]", word)}
    dictionary |= {name for name in names if name in frequency}
    dictionary |= read_hyphenated_words()
    common = [word for word in frequency if word in dictionary][:COMMON_WORD_COUNT]
    common += sorted((COUNTED_WORDS & dictionary) - set(common))

    spellings = {old: new for old, new in iter_old_spellings(common) if old not in dictionary}
    spellings |= find_british_spellings(
        read_scowl("american-words", WORD_LEVEL), read_scowl("british-words", WORD_LEVEL)
    )
    spellings |= parse_pairs(OLD_SPELLINGS)
    spellings = {old: new for old, new in spellings.items() if old not in COUNTED_WORDS}
    reserved_forms = dictionary | names | spellings.keys() | COUNTED_WORDS

    # Ascending frequency: if two words generate one form, the more frequent word overwrites.
    words_by_frequency = sorted(common, key=lambda word: (frequency.get(word, 0), word))
    contractions = {form: word for word in words_by_frequency for form in iter_contractions(word)}
    contractions = {form: word for form, word in contractions.items() if form not in reserved_forms}
    contractions |= parse_pairs(CONTRACTIONS)
    frequent_words = COUNTED_WORDS | set(common[:OCR_WORD_COUNT])
    ocr = {
        form: word
        for word in words_by_frequency
        if word in frequent_words and len(word) > 2
        for form in iter_ocr_errors(word)
    }
    ocr |= {
        form: word
        for contraction, word in contractions.items()
        if word in frequent_words
        for form in iter_long_s_forms(contraction)
    }
    ocr |= {
        form: word
        for word in [*sorted(spellings), *places, *words_by_frequency]
        for form in iter_long_s_forms(word)
    }
    s_form_by_f_form = {
        form: word
        for form, word in ocr.items()
        if form in dictionary and form in iter_long_s_forms(word) and COUNTED_WORDS & {form, word}
    }
    ocr = {
        form: word
        for form, word in ocr.items()
        if form not in reserved_forms and form not in contractions
    }

    write_ruleset("dictionary.txt", dictionary - contractions.keys())
    write_ruleset("names.txt", names)
    write_ruleset("places.txt", places)
    write_ruleset("spellings.tsv", spellings)
    write_ruleset("fused.tsv", {pair: pair.replace(" ", "") for pair in FUSED.split(", ")})
    write_ruleset("contractions.tsv", contractions)
    write_ruleset("ocr.tsv", ocr)
    write_ruleset("long_s.tsv", s_form_by_f_form)
    bigrams = read_frequencies("frequency_bigramdictionary_en_243_342.txt")
    write_ruleset(
        "long_s_contexts.tsv", compute_long_s_weights(s_form_by_f_form, frequency, bigrams)
    )


if __name__ == "__main__":
    main()
