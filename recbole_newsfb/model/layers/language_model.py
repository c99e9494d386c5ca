"""A pretrained language model that is fine-tuned as the recommender trains."""

import json
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from recbole_newsfb.convert.content import article_texts, first_line
from recbole_newsfb.errors import InputError
from recbole_newsfb.fastpath.kernels import QuickKernels
from recbole_newsfb.model.layers.pretrained import Pretrained

MOST_TOKENS = 96  # enough for a title and most abstracts
TEXTS_AT_ONCE = 128


class LanguageModel(Pretrained):
    """The mean of the last layer over an article's tokens."""

    most_averaged = 500
    rate_setting = "language_model_rate"

    def __init__(self, dataset: Any, name: str, fields: list[str]) -> None:
        super().__init__()
        self.texts = article_texts(*(dataset.catalogue.table[field] for field in fields))
        if not any(self.texts):
            raise InputError("language_model has no text to read. Give articles titles, or leave it out.")
        self.network, self.tokenizer = _load(name, dataset)
        self.tokenizer.enable_truncation(MOST_TOKENS)
        self.tokenizer.enable_padding()
        self.centre(dataset, torch.tensor([bool(text) for text in self.texts]))

    def read(self, items: Tensor) -> Tensor:
        """Texts of similar length go together. The backward pass reads them again, so that a batch fits in memory."""
        texts = [self.texts[item] or "." for item in items.tolist()]
        order = torch.tensor([len(text) for text in texts]).argsort(stable=True)
        parts = [torch.zeros((0, self.network.config.hidden_size), device=items.device)]
        for rows in order.split(TEXTS_AT_ONCE) if texts else ():
            coded = self.tokenizer.encode_batch([texts[row] for row in rows.tolist()])
            tokens = torch.tensor([text.ids for text in coded], device=items.device)
            real = torch.tensor([text.attention_mask for text in coded], device=items.device)
            parts.append(checkpoint(self._pooled, tokens, real, use_reentrant=False))
        return torch.cat(parts)[order.argsort()]

    def _pooled(self, tokens: Tensor, real: Tensor) -> Tensor:
        with QuickKernels():  # here, since the second reading must take the route of the first, and its dropout
            states = self.network(input_ids=tokens, attention_mask=real).last_hidden_state
        return (states * real[..., None]).sum(dim=1) / real.sum(dim=1, keepdim=True)


def _load(name: str, dataset: Any) -> tuple[Any, Any]:
    """The network and its tokeniser. The catalogue keeps their descriptions, so that an export needs no download."""
    try:
        from tokenizers import Tokenizer
        from transformers import AutoConfig, AutoModel, AutoTokenizer
    except ImportError:
        raise InputError("language_model needs an extra: pip install 'recbole_newsfb[text]'") from None
    fitted, key = dataset.catalogue.fitted, f"language_model {name}"
    if hasattr(dataset, "trained"):  # an export, which has the weights
        # An export is only data, and these keys could name code on the hub.
        sizes = {name: value for name, value in fitted[key]["config"].items() if "_implementation" not in name}
        network = AutoModel.from_config(AutoConfig.for_model(**sizes), trust_remote_code=False)
    else:
        try:
            network = AutoModel.from_pretrained(name, trust_remote_code=False)
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False).backend_tokenizer
        except (OSError, ValueError, AttributeError) as error:
            raise InputError(f"Cannot load language_model '{name}': {first_line(error)} Check its name.") from None
        if network.config.is_encoder_decoder:
            raise InputError(f"language_model '{name}' has a decoder. Choose an encoder, such as BERT or MiniLM.")
        fitted[key] = {"config": json.loads(network.config.to_json_string()), "tokenizer": tokenizer.to_str()}
    return network.float().eval(), Tokenizer.from_str(fitted[key]["tokenizer"])
