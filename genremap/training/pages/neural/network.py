"""The network of the `context` recipe: one definition for training and for export.

Attribute names of modules are the names of the weights in stored ONNX graphs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad, relu

from genremap.core.array_types import FloatArray
from genremap.core.counts import COUNTED_WORDS
from genremap.core.genres import FINE_CODES, GENRES
from genremap.pages.neural_scorer import LAYOUT_FEATURES

HIDDEN_SIZE = 64
DILATIONS = (1, 3, 8)  # together, a receptive field of 12 pages on each side
WORD_FEATURE_COUNT, LAYOUT_FEATURE_COUNT = len(COUNTED_WORDS), len(LAYOUT_FEATURES)
IS_CATALOGUE_FEATURE = np.array([name.startswith("meta") for name in LAYOUT_FEATURES])
# One feature from each group that a source may lack. Their missingness is an input.
_MISSINGNESS_COLUMNS = [LAYOUT_FEATURES.index(name) for name in ("startWithName", "capRatio")]


class Standardizer(nn.Module):
    """Centres and scales features, and replaces missing values with the mean."""

    means: Tensor
    scales: Tensor

    def __init__(self, means: FloatArray, standard_deviations: FloatArray) -> None:
        super().__init__()
        centres, divisors = torch.tensor(means).float(), torch.tensor(standard_deviations).float()
        words, layout = slice(WORD_FEATURE_COUNT), slice(WORD_FEATURE_COUNT, None)
        # The offset stops the rarest words from being amplified.
        divisors[words] = 2 * (divisors[words] + 0.003)
        divisors[layout].clamp_(min=0.01)
        # An absent catalogue flag maps to zero.
        centres[layout][IS_CATALOGUE_FEATURE], divisors[layout][IS_CATALOGUE_FEATURE] = 0, 0.5
        # A feature that is constant in the training data is ignored.
        divisors[layout][standard_deviations[layout] == 0] = torch.inf
        self.register_buffer("means", centres)
        self.register_buffer("scales", 1 / divisors)

    def standardize_layout(self, layout: Tensor) -> Tensor:
        """Standardize layout features, and append the missingness indicators."""
        is_missing = layout.isnan()
        layout = (layout - self.means[WORD_FEATURE_COUNT:]) * self.scales[WORD_FEATURE_COUNT:]
        indicators = is_missing[..., _MISSINGNESS_COLUMNS].float()
        return torch.cat([layout.masked_fill(is_missing, 0), indicators], -1)


class SingleVolumeContext:
    """How pages see each other at inference, when the page axis holds exactly one volume."""

    def __init__(self, page_weights: Tensor) -> None:
        self._pooling = page_weights.T / (page_weights.sum() + 1e-3)

    def pool_pages(self, hidden: Tensor) -> Tensor:
        """Return one row for each volume: the weighted mean of its pages."""
        return self._pooling @ hidden

    def broadcast_volumes(self, values: Tensor) -> Tensor:
        """Return one row for each volume as an array that broadcasts over the pages."""
        return values

    def get_neighbours(self, hidden: Tensor, dilation: int) -> tuple[Tensor, Tensor]:
        """Return the pages `dilation` before and after each page, or zeros outside the volume."""
        padded = pad(hidden, (0, 0, dilation, dilation))
        return padded[..., : -2 * dilation, :], padded[..., 2 * dilation :, :]

    def apply_dropout(self, hidden: Tensor) -> Tensor:
        """Return `hidden`, since there is no dropout at inference."""
        return hidden


class NetworkOutput(NamedTuple):
    """Logits, with one row for each page except in `is_miscellany`."""

    in_context: Tensor
    alone: Tensor
    # The rest are for training, and only a MixtureNetwork has them.
    fine_codes: Tensor | None = None
    book_expert: Tensor | None = None
    miscellany_expert: Tensor | None = None
    is_miscellany: Tensor | None = None  # one row for each volume
    starts_work: Tensor | None = None


class Network(nn.Module):
    """A page encoder, a volume-level mean, and dilated convolutions along the pages.

    Models that release 0.2 and earlier stored have this architecture, and can be adapted.
    """

    def __init__(self, dilations: Sequence[int] = (1, 2, 5, 13)) -> None:
        super().__init__()
        self.dilations = dilations
        self.words = nn.Linear(WORD_FEATURE_COUNT, HIDDEN_SIZE)
        self.layout = nn.Sequential(
            nn.Linear(LAYOUT_FEATURE_COUNT + len(_MISSINGNESS_COLUMNS), HIDDEN_SIZE),
            nn.ReLU(),
            nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE),
        )
        self.volume = nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE)
        self.neighbours = nn.ModuleList(nn.Linear(3 * HIDDEN_SIZE, HIDDEN_SIZE) for _ in dilations)
        self.alone = nn.Linear(HIDDEN_SIZE, len(GENRES))
        self.in_context = nn.Linear(HIDDEN_SIZE, len(GENRES))

    def forward(
        self, word_embeddings: Tensor, layout: Tensor, context: SingleVolumeContext
    ) -> NetworkOutput:
        """`word_embeddings` is the output of `self.words`, which is computed sparsely."""
        page = context.apply_dropout(relu(word_embeddings + self.layout(layout)))
        return self._classify_pages(page, relu(self.volume(context.pool_pages(page))), context)

    def _classify_pages(
        self, page: Tensor, volume: Tensor, context: SingleVolumeContext
    ) -> NetworkOutput:
        hidden = self._convolve(page + context.broadcast_volumes(volume), context)
        return NetworkOutput(self.in_context(hidden), self.alone(page))

    def _convolve(self, hidden: Tensor, context: SingleVolumeContext) -> Tensor:
        for dilation, convolution in zip(self.dilations, self.neighbours, strict=True):
            previous, following = context.get_neighbours(hidden, dilation)
            update = relu(convolution(torch.cat([previous, hidden, following], -1)))
            hidden = hidden + context.apply_dropout(update)
        return hidden


class MixtureNetwork(Network):
    """Two experts, mixed by the probability that the volume is a miscellany.

    The miscellany expert sees only nearby pages. The book expert also sees the whole volume.
    """

    def __init__(self) -> None:
        super().__init__(DILATIONS)
        self.miscellany_expert = nn.Linear(HIDDEN_SIZE, len(GENRES))
        self.passage = nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE)
        self.summary = nn.Linear(2 * HIDDEN_SIZE, HIDDEN_SIZE)
        self.gate = nn.Linear(HIDDEN_SIZE, 1)
        self.book_page = nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE)
        self.book_volume = nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE)
        self.fine = nn.Linear(HIDDEN_SIZE, len(FINE_CODES))
        self.starts = nn.Linear(HIDDEN_SIZE, 1)

    def add_logit_bias(self, book: Sequence[float], miscellany: Sequence[float]) -> None:
        """Add one value per genre to the logits of each expert."""
        self.in_context.bias.detach().add_(torch.tensor(book))
        self.miscellany_expert.bias.detach().add_(torch.tensor(miscellany))

    def _classify_pages(
        self, page: Tensor, volume: Tensor, context: SingleVolumeContext
    ) -> NetworkOutput:
        local = self._convolve(page, context)
        # Pooling after the convolutions shows how often the genre and the style change.
        passages = context.pool_pages(relu(self.passage(local)))
        summary = relu(self.summary(torch.cat([volume, passages], -1)))
        update = relu(self.book_page(local) + context.broadcast_volumes(self.book_volume(summary)))
        hidden = local + context.apply_dropout(update)
        book, miscellany = self.in_context(hidden), self.miscellany_expert(local)
        is_miscellany = self.gate(summary)
        weight = context.broadcast_volumes(is_miscellany.sigmoid())
        mixture = weight * miscellany.softmax(-1) + (1 - weight) * book.softmax(-1)
        return NetworkOutput(
            (mixture + 1e-9).log(),
            self.alone(page),
            self.fine(hidden),
            book,
            miscellany,
            is_miscellany,
            self.starts(local) - 2,  # Few pages start a work.
        )


class Ensemble(nn.Module):
    """Networks that share one standardizer, and whose logits are averaged.

    Training makes one network. A model that release 0.1 stored has several.
    """

    def __init__(self, standardizer: Standardizer, networks: Sequence[Network]) -> None:
        super().__init__()
        self.standardiser, self.networks = standardizer, nn.ModuleList(networks)

    def forward(
        self, word_embeddings: Tensor, layout: Tensor, page_weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return probabilities in context and for each page alone, for one volume.

        `word_embeddings` has the outputs of every network's `words` layer, side by side.
        """
        # Without the batch axis, ONNX Runtime fuses each product with its bias and activation.
        layout = self.standardiser.standardize_layout(layout.squeeze(0))
        context = SingleVolumeContext(page_weights.squeeze(0))
        inputs = word_embeddings.squeeze(0)
        outputs = [
            network(inputs.narrow(-1, index * HIDDEN_SIZE, HIDDEN_SIZE), layout, context)
            for index, network in enumerate(self.networks)
        ]
        in_context, alone = (
            torch.stack(logits).mean(0, keepdim=True).softmax(-1)
            for logits in ([o.in_context for o in outputs], [o.alone for o in outputs])
        )
        return in_context, alone
