"""Tiny models to serve. Their texts are made of the words "w3", "w4" and so on."""

import json

import numpy as np
import onnx

from tests.support import networks
from tests.support.decoders import Decoder
from tests.support.graph import Graph, f32

BEGIN, UNKNOWN, END = range(3)
_SPECIAL = ["<s>", "<unk>", "</s>"]
_TEMPLATE = (
    "{% for m in messages %}<s> {{ {'system': 'w3', 'user': 'w4', 'assistant': 'w5'}[m.role] }} "
    "{{ m.content }} </s> {% endfor %}<s> w5"
)


def words(tokens):
    return " ".join(f"w{token}" for token in tokens if token > END)


def _tokenizer(vocabulary, **settings):
    spellings = _SPECIAL + words(range(vocabulary)).split()
    switches = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": token, "content": spelling, "special": True, **switches}
            for token, spelling in enumerate(_SPECIAL)
        ],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {
            "type": "WordLevel",
            "vocab": {spelling: token for token, spelling in enumerate(spellings)},
            "unk_token": "<unk>",
        },
        **settings,
    }


def save_decoder(folder, decoder=None):
    decoder = decoder or Decoder()
    config = {"chat_template": _TEMPLATE}
    return decoder.save(folder, tokenizer=_tokenizer(decoder.vocabulary), tokenizer_config=config)


def encoder(output="last_hidden_state"):
    model = networks.encoder()
    model.graph.output[0].name = model.graph.node[-1].output[0] = output
    return model


def save_encoder(folder, model=None, stages=("Pooling", "Normalize"), **pooling):
    """As sentence-transformers does. A text is framed by BEGIN and END, and may have 40 tokens."""
    (folder / "1_Pooling").mkdir(parents=True)
    onnx.save(model or encoder(), folder / "model.onnx")
    frame = {"type": "BertProcessing", "cls": ["<s>", BEGIN], "sep": ["</s>", END]}
    # Published files have such a setting, which sentence-transformers overrides.
    truncation = {"max_length": 8, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}
    files = {
        "config.json": {"max_position_embeddings": networks.MAX_TOKENS},
        "tokenizer.json": _tokenizer(
            networks.VOCABULARY, post_processor=frame, truncation=truncation
        ),
        "sentence_bert_config.json": {"max_seq_length": 40},
    }
    if stages:
        files["1_Pooling/config.json"] = pooling or {"pooling_mode_mean_tokens": True}
        files["modules.json"] = [
            {
                "path": "1_Pooling" if kind == "Pooling" else "",
                "type": f"sentence_transformers.models.{kind}",
            }
            for kind in ("Transformer", *stages)
        ]
    for name, contents in files.items():
        (folder / name).write_text(json.dumps(contents))
    return folder


def counter():
    """Counts up to its input, so a large one keeps it busy until the call is cancelled."""
    g = Graph()
    body = g.subgraph()
    _, goes_on, total = body.parameter(), body.parameter(), body.parameter()
    step = body.body(goes_on, body.Add(total, 1.0))
    return g.model(total=g.Loop(g.input("count", [], np.int64), "", f32([0]), body=step))


def count_to(count):
    return {"inputs": [{"name": "count", "datatype": "INT64", "shape": [], "data": [count]}]}
