"""The network of the `context` recipe: one definition for training and for export.

Attribute names of modules are the names of the weights in stored ONNX graphs.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad, relu

from genremap.core.array_types import FloatArray
from genremap.core.counts import COUNTED_WORDS
from genremap.core.genres import FINE_CODES, GENRES
from genremap.pages.neural_scorer import LAYOUT_FEATURES

HIDDEN_SIZE = 64
DILATIONS = (1, 2, 5, 13)  # together, a receptive field of 21 pages on each side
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
        self.page_weights = page_weights

    def broadcast_volume_mean(self, hidden: Tensor, layer: Callable[[Tensor], Tensor]) -> Tensor:
        """Apply `layer` to the weighted mean of each volume's pages."""
        total = (hidden * self.page_weights).sum(-2, keepdim=True)
        return layer(total / (self.page_weights.sum(-2, keepdim=True) + 1e-3))

    def get_neighbours(self, hidden: Tensor, dilation: int) -> tuple[Tensor, Tensor]:
        """Return the pages `dilation` before and after each page, or zeros outside the volume."""
        padded = pad(hidden, (0, 0, dilation, dilation))
        return padded[..., : -2 * dilation, :], padded[..., 2 * dilation :, :]

    def apply_dropout(self, hidden: Tensor) -> Tensor:
        """Return `hidden`, since there is no dropout at inference."""
        return hidden


class Network(nn.Module):
    """A page encoder, a volume-level mean, and dilated convolutions along the pages."""

    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Linear(WORD_FEATURE_COUNT, HIDDEN_SIZE)
        self.layout = nn.Sequential(
            nn.Linear(LAYOUT_FEATURE_COUNT + len(_MISSINGNESS_COLUMNS), HIDDEN_SIZE),
            nn.ReLU(),
            nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE),
        )
        self.volume = nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE)
        self.neighbours = nn.ModuleList(nn.Linear(3 * HIDDEN_SIZE, HIDDEN_SIZE) for _ in DILATIONS)
        self.alone = nn.Linear(HIDDEN_SIZE, len(GENRES))
        self.in_context = nn.Linear(HIDDEN_SIZE, len(GENRES))
        self.fine = nn.Linear(HIDDEN_SIZE, len(FINE_CODES))

    def forward(
        self, word_embeddings: Tensor, layout: Tensor, context: SingleVolumeContext
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return logits in context, for each page alone, and for the fine codes.

        `word_embeddings` is the output of `self.words`, which is computed sparsely.
        """
        page = context.apply_dropout(relu(word_embeddings + self.layout(layout)))
        hidden = page + context.broadcast_volume_mean(page, lambda mean: relu(self.volume(mean)))
        for dilation, convolution in zip(DILATIONS, self.neighbours, strict=True):
            previous, following = context.get_neighbours(hidden, dilation)
            update = relu(convolution(torch.cat([previous, hidden, following], -1)))
            hidden = hidden + context.apply_dropout(update)
        return self.in_context(hidden), self.alone(page), self.fine(hidden)


class Ensemble(nn.Module):
    """Networks that share one standardizer, and whose logits are averaged."""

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
            torch.stack([output[head] for output in outputs]).mean(0, keepdim=True).softmax(-1)
            for head in (0, 1)
        )
        return in_context, alone

    def add_logit_bias(self, bias: Sequence[float]) -> None:
        """Add `bias`, one value per genre, to the logits in context."""
        for name, parameter in self.named_parameters():
            if name.endswith("in_context.bias"):
                parameter.detach().add_(torch.tensor(bias))
