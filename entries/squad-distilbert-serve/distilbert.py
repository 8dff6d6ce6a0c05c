"""DistilBERT with its question-answering head, for inference on rows without padding."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

HEAD_WIDTH = 64
EPSILON = 1e-12
# This maps parts of the Hugging Face checkpoint's tensor names to the names used here.
RENAMED = {
    "distilbert.embeddings.word_embeddings": "words",
    "distilbert.embeddings.position_embeddings": "positions",
    "distilbert.embeddings.LayerNorm": "norm",
    "distilbert.transformer.layer": "layers",
    "attention.": "",
    "ffn.": "",
}


class Layer(nn.Module):
    """Attention is spelt out in the form that ONNX Runtime recognises and fuses."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = width // HEAD_WIDTH
        self.q_lin, self.k_lin, self.v_lin, self.out_lin = (
            nn.Linear(width, width) for _ in range(4)
        )
        self.sa_layer_norm = nn.LayerNorm(width, EPSILON)
        self.lin1, self.lin2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.output_layer_norm = nn.LayerNorm(width, EPSILON)

    def forward(self, x: Tensor) -> Tensor:
        """(1, T, width) to the same."""
        query, key, value = (
            project(x).view(1, -1, self.heads, HEAD_WIDTH).transpose(1, 2)  # (1, heads, T, 64)
            for project in (self.q_lin, self.k_lin, self.v_lin)
        )
        shares = (query @ key.transpose(2, 3) / HEAD_WIDTH**0.5).softmax(dim=-1)
        read = (shares @ value).transpose(1, 2).reshape(1, -1, self.heads * HEAD_WIDTH)
        x = self.sa_layer_norm(self.out_lin(read) + x)
        output: Tensor = self.output_layer_norm(self.lin2(F.gelu(self.lin1(x))) + x)
        return output


class DistilBert(nn.Module):
    def __init__(self, vocabulary: int, positions: int, width: int, layers: int) -> None:
        super().__init__()
        self.words, self.positions = nn.Embedding(vocabulary, width), nn.Embedding(positions, width)
        self.norm = nn.LayerNorm(width, EPSILON)
        self.layers = nn.Sequential(*(Layer(width) for _ in range(layers)))
        self.qa_outputs = nn.Linear(width, 2)

    def forward(self, tokens: Tensor) -> Tensor:
        """int64 (1, T) to (1, T, 2): the logits of each token as an answer's first and last."""
        x = self.norm(self.words(tokens) + self.positions.weight[: tokens.shape[1]])
        logits: Tensor = self.qa_outputs(self.layers(x))
        return logits


def from_checkpoint(weights: Mapping[str, Tensor]) -> DistilBert:
    """Build a DistilBERT whose depth and width are read from the checkpoint's tensors."""
    for theirs, ours in RENAMED.items():
        weights = {name.replace(theirs, ours): tensor for name, tensor in weights.items()}
    vocabulary, width = weights["words.weight"].shape
    layers = sum(name.endswith("q_lin.weight") for name in weights)
    with torch.device("meta"):
        model = DistilBert(vocabulary, len(weights["positions.weight"]), width, layers)
    model.load_state_dict(weights, assign=True)
    return model
