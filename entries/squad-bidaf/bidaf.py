"""BiDAF (Seo et al. 2017), from words to the log-probabilities of an answer's start and end.

Shapes: B questions of J tokens, about P passages of T tokens, in W distinct words. D is the width
of a bidirectional layer's output, twice `hidden`.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from _common.squad import Batch
from torch import Tensor, nn

from dawnbench.entry import Config

MASKED = -1e4  # This logit is 0 after a softmax, but still finite in float16.


@dataclass(frozen=True)
class Lexicon:
    """The model's input features for each word of a vocabulary."""

    spellings: Tensor  # (words, letters) UTF-8 bytes
    vectors: Tensor  # (words, glove_dim), never trained
    forms: Tensor  # (words, 2) numbers for the word in lower case, and for its stem


class Dropout(nn.Module):
    """Dropout on (rows, steps, features). Locked dropout uses one mask for all steps of a row.

    Locking saves time on a CPU, where a random number for each activation costs about as much as an
    LSTM.
    """

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.rate, self.locked = config.dropout, config.locked_dropout

    def forward(self, x: Tensor) -> Tensor:
        if self.training and self.locked:
            return x * F.dropout(torch.ones_like(x[:, :1]), self.rate)
        return F.dropout(x, self.rate, self.training)


class WordEncoder(nn.Module):
    """A character CNN beside the GloVe vector, through highway layers."""

    def __init__(self, config: Config, glove_dim: int) -> None:
        super().__init__()
        self.width = config.char_filters + glove_dim
        self.window = config.char_window
        self.letters = nn.Embedding(256, config.char_dim)
        self.dropout = Dropout(config)
        self.filters = nn.Linear(config.char_window * config.char_dim, config.char_filters)
        self.highways = nn.ModuleList(
            nn.Linear(self.width, 2 * self.width) for _ in range(config.highway_layers)
        )

    def forward(self, spellings: Tensor, vectors: Tensor) -> Tensor:
        letters = self.dropout(self.letters(spellings.long()))  # (W, letters, char_dim)
        # This convolution is a matrix product, because cuDNN would autotune again for each W.
        windows = letters.unfold(1, self.window, 1).flatten(2)
        spelt = self.filters(windows).max(dim=1).values.relu()  # (W, char_filters)
        x = torch.cat([spelt, vectors.to(spelt.dtype)], dim=1)  # (W, width)
        for highway in self.highways:
            gate, candidate = highway(x).chunk(2, dim=1)
            x = torch.lerp(x, candidate.relu(), gate.sigmoid())
        return x


class BiLSTM(nn.Module):
    """A bidirectional LSTM over padded rows, whose outputs do not depend on the padding.

    Packed sequences would do that too, but they leave the CPU's fused kernel. So the backward
    direction is a second forward LSTM over each row reversed in place, its padding still last.
    """

    def __init__(self, inputs: int, config: Config) -> None:
        super().__init__()
        self.dropout = Dropout(config)
        self.ahead = nn.LSTM(inputs, config.hidden, batch_first=True)
        self.back = nn.LSTM(inputs, config.hidden, batch_first=True)

    def forward(self, x: Tensor, real: Tensor) -> Tensor:
        """(rows, steps, inputs) to (rows, steps, D). `real` is (rows, steps), false on padding."""
        step = torch.arange(x.shape[1], device=x.device)
        row = torch.arange(x.shape[0], device=x.device)[:, None]
        mirror = torch.where(real, real.sum(dim=1, keepdim=True) - 1 - step, step)
        order = (row * len(step) + mirror).flatten()

        def reverse(y: Tensor) -> Tensor:
            return y.flatten(0, 1).index_select(0, order).view(y.shape)

        x = self.dropout(x)
        return torch.cat([self.ahead(x)[0], reverse(self.back(reverse(x))[0])], dim=2).to(x.dtype)


class AttentionFlow(nn.Module):
    """Attention from passage to question and from question to passage, over one similarity."""

    def __init__(self, width: int, exact_match: bool) -> None:
        super().__init__()
        self.of_passage = nn.Linear(width, 1, bias=False)
        self.of_question = nn.Linear(width, 1, bias=False)
        self.of_product = nn.Parameter(torch.full((width,), width**-0.5))
        # These weights start at 1, so matching words attract attention from the first step.
        self.of_match = nn.Parameter(torch.ones(2)) if exact_match else None

    def forward(self, h: Tensor, u: Tensor, h_real: Tensor, u_real: Tensor, same: Tensor) -> Tensor:
        """Passages h (B, T, D), questions u (B, J, D) and matches (B, 2, T, J) to (B, T, 4D)."""
        # The paper's w . [h; u; h * u], without ever building the (B, T, J, 3D) tensor.
        keys = u * self.of_product + self.of_passage.weight
        similarity = (h @ keys.mT + self.of_question(u).mT).float()  # (B, T, J)
        if self.of_match is not None:
            similarity = similarity + (same * self.of_match[:, None, None]).sum(dim=1)
        similarity = similarity.masked_fill(~u_real[:, None], MASKED)

        asked = similarity.softmax(dim=2) @ (u * u_real[:, :, None])  # (B, T, D)
        relevance = similarity.max(dim=2).values.masked_fill(~h_real, 2 * MASKED)  # (B, T)
        summary = relevance.softmax(dim=1)[:, None] @ h  # (B, 1, D)
        return torch.cat([h, asked, h * asked, h * summary], dim=2)


class BiDAF(nn.Module):
    def __init__(self, config: Config, glove_dim: int) -> None:
        super().__init__()
        width = 2 * config.hidden
        flow_width = config.bottleneck or 4 * width
        self.words = WordEncoder(config, glove_dim)
        self.contextual = BiLSTM(self.words.width, config)
        self.attention = AttentionFlow(width, config.exact_match)
        self.bottleneck = nn.Linear(4 * width, flow_width) if config.bottleneck else None
        self.matches = nn.Linear(2, flow_width, bias=False) if config.exact_match else None
        self.modelling = nn.ModuleList([BiLSTM(flow_width, config), BiLSTM(width, config)])
        self.residual = config.residual
        self.ending = BiLSTM(width, config)
        self.dropout = Dropout(config)
        # The paper's w . [G; M] for the start and w . [G; M2] for the end, term by term.
        self.from_flow = nn.Linear(flow_width, 2, bias=False)
        self.start = nn.Linear(width, 1, bias=False)
        self.end = nn.Linear(width, 1, bias=False)

    def forward(self, lexicon: Lexicon, batch: Batch[Tensor]) -> Tensor:
        """Return (B, T, 2) log-probabilities of each token as the answer's start and end."""
        # Each distinct word is encoded once, and each passage once for all its questions.
        words = self.words(lexicon.spellings[batch.words], lexicon.vectors[batch.words])
        passages = self.contextual(F.embedding(batch.passages, words), batch.passages > 0)
        tokens = batch.passages[batch.passage_of]  # (B, T)
        h_real, u_real = tokens > 0, batch.questions > 0
        h = passages.index_select(0, batch.passage_of)  # (B, T, D)
        u = self.contextual(F.embedding(batch.questions, words), u_real)  # (B, J, D)

        # Exact-match features depend on the question, so they enter after the shared passage
        # encoding.
        forms = lexicon.forms[batch.words]
        same = forms[tokens].mT[..., None] == forms[batch.questions].mT[:, :, None]  # (B, 2, T, J)
        flow = self.attention(h, u, h_real, u_real, same)  # (B, T, 4D)
        if self.bottleneck is not None:
            flow = self.bottleneck(self.dropout(flow)).relu()
        if self.matches is not None:
            flow = flow + self.matches(same.any(dim=3).mT.to(flow.dtype))

        modelled = flow
        for layer in self.modelling:
            output = layer(modelled, h_real)  # (B, T, D)
            has_shortcut = self.residual and modelled.shape[2] == output.shape[2]
            modelled = modelled + output if has_shortcut else output
        ended = self.ending(modelled, h_real)
        scores = torch.cat([self.start(self.dropout(modelled)), self.end(self.dropout(ended))], 2)
        scores = (scores + self.from_flow(self.dropout(flow))).float()  # (B, T, 2)
        return F.log_softmax(scores.masked_fill(~h_real[:, :, None], MASKED), dim=1)


def span_loss(log_p: Tensor, answers: Tensor) -> Tensor:
    """Return the negative log-likelihood of picking any correct span.

    `answers` is (B, K, 2) first and last tokens, padded with -1.
    """
    each = log_p.gather(1, answers.clamp(min=0)).sum(dim=2)  # (B, K)
    return -each.masked_fill(answers[:, :, 0] < 0, MASKED).logsumexp(dim=1).mean()
