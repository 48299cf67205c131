"""A transformer encoder with a linear classification head."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import safetensors.torch
import torch
import transformers
from tokenizers import Tokenizer
from torch import Tensor, nn

from genremap.core.array_types import FloatArray
from genremap.io.model_archive import Members, decode_array, encode_array
from genremap.titles.encoders.inputs import Batch, TokenizedTitles, WordVectors
from genremap.titles.encoders.pretrained import ATTENTION, DEVICE, create_autocast_context

_BATCH_SIZE = 128 if DEVICE.type == "cpu" else 1024


class EncoderScorer(nn.Module):
    """Scores categories from the mean-pooled output of an encoder."""

    recipe = "title-encoder"

    def __init__(
        self,
        encoder: Any,
        tokenizer: Tokenizer,
        category_count: int,
        word_vectors: WordVectors | None,
    ) -> None:
        super().__init__()
        self.encoder, self.tokenizer, self.word_vectors = encoder, tokenizer, word_vectors
        self.head = nn.Linear(encoder.config.hidden_size, category_count)
        if word_vectors:
            self.vectors: Tensor
            self.register_buffer(
                "vectors", torch.from_numpy(word_vectors.vectors), persistent=False
            )
            # Adding a projection is equivalent to Chen and Wang's projected concatenation.
            # Zero initialization preserves the pretrained encoder's initial output.
            width = encoder.get_input_embeddings().embedding_dim
            self.projection = nn.Linear(word_vectors.vectors.shape[1], width, bias=False)
            nn.init.zeros_(self.projection.weight)
        self.to(DEVICE)

    def forward(self, batch: Batch) -> Tensor:
        """Return one embedding per title: the mean of its tokens' hidden states."""
        if self.word_vectors:
            projected = self.projection(self.vectors[batch.word_rows].float())
            inputs = {
                "inputs_embeds": self.encoder.get_input_embeddings()(batch.token_ids) + projected
            }
        else:
            inputs = {"input_ids": batch.token_ids}
        states: Tensor = self.encoder(**inputs, attention_mask=batch.attention_mask.long())[0]
        attention_mask = batch.attention_mask.unsqueeze(2)
        return (states.float() * attention_mask).sum(1) / attention_mask.sum(1).clamp(min=1)

    def tokenize(self, titles: Sequence[str]) -> TokenizedTitles:
        """Tokenize `titles` for this encoder."""
        padding_id = self.encoder.config.pad_token_id or 0
        return TokenizedTitles(
            titles, self.tokenizer, padding_id, self.word_vectors.rows if self.word_vectors else {}
        )

    @torch.no_grad()
    def compute_scores(self, titles: Sequence[str]) -> FloatArray:
        """Return logits of shape (titles, categories)."""
        self.eval()
        tokenized = self.tokenize(titles)
        embeddings = torch.empty(len(titles), self.head.in_features, device=DEVICE)
        with create_autocast_context():
            for indices in tokenized.group_by_length(_BATCH_SIZE):
                embeddings[indices] = self(tokenized.get_batch(indices))
        return np.asarray(self.head(embeddings).cpu())

    def to_members(self) -> Members:
        """Serialize the configuration, tokenizer and weights as model archive members."""
        weights = {name: tensor.cpu().clone() for name, tensor in self.state_dict().items()}
        members = {
            "config.json": self.encoder.config.to_json_string().encode(),
            "tokenizer.json": self.tokenizer.to_str().encode(),
            "weights.safetensors": safetensors.torch.save(weights),
        }
        if self.word_vectors:
            members["words.json"] = json.dumps(self.word_vectors.rows).encode()
            members["vectors.npy"] = encode_array(self.word_vectors.vectors)
        return members

    @classmethod
    def from_members(cls, members: Members, category_count: int) -> EncoderScorer:
        """Deserialize the result of `to_members`, without network access."""
        config = transformers.AutoConfig.for_model(**json.loads(members["config.json"]))
        auto_class: Any = transformers.AutoModel
        encoder = auto_class.from_config(
            config, dtype="float32", attn_implementation=ATTENTION, trust_remote_code=False
        )
        word_vectors = None
        if "words.json" in members:
            word_vectors = WordVectors(
                json.loads(members["words.json"]), decode_array(members["vectors.npy"])
            )
        tokenizer = Tokenizer.from_str(members["tokenizer.json"].decode())
        scorer = cls(encoder, tokenizer, category_count, word_vectors)
        scorer.load_state_dict(safetensors.torch.load(members["weights.safetensors"]))
        return scorer
