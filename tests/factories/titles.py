"""Synthetic labelled titles in three categories, and a tiny encoder."""

import csv
from itertools import product

SUBJECTS = {
    "Cookery": ["soup", "bread", "pies", "sauces", "cakes"],
    "Law": ["torts", "contracts", "courts", "evidence", "wills"],
    "Travel": ["peru", "alps", "islands", "rivers", "roads"],
}
TRAINING_TEMPLATES = ["{}", "a book of {}", "{} for all", "the new {}"]
DEV_TEMPLATES = ["all of the {}"]


def create_labelled_rows(templates):
    return [
        (template.format(word), genre)
        for genre, words in SUBJECTS.items()
        for template, word in product(templates, words)
    ]


def write_table(path, rows, header=("title", "category"), **dialect):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, **dialect).writerows([header, *rows])
    return path


def read_rows(path, **dialect):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, **dialect))


def write_encoder(directory, layer_count=1):
    """Save a randomly initialized BERT whose vocabulary covers the training titles."""
    import torch
    import transformers

    words = sorted(
        {word for title, _ in create_labelled_rows(TRAINING_TEMPLATES) for word in title.split()}
    )
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(directory)
    sizes = {"num_hidden_layers": layer_count, "num_attention_heads": 2, "intermediate_size": 32}
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=len(tokens), hidden_size=32, **sizes)
    transformers.BertModel(config).save_pretrained(directory)
    return directory
