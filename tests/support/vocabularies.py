"""Small tokenizers of each usual kind, and chat templates, as the files of a model's folder."""

import json
import string

SPECIAL = ["<unk>", "<s>", "</s>", "<|system|>", "<|user|>", "<|assistant|>", "<|end|>"]
WORDS = ["th", "the", "he", "er", "in", "an"]

# It builds tokens from roles, and cuts text out of a message, as some models' templates do.
TEMPLATE = """{{ bos_token }}
{%- for message in messages %}
    {% if message.role == 'tool' %}
<|user|>{{ message | tojson }}<|end|>
        {% continue %}
    {% endif %}
{{ '<|' + message.role + '|>' }}
{% generation %}{{ message.content.split('</think>')[-1].replace('/quiet', '') | trim }}{% endgeneration %}<|end|>
{% endfor %}
{% if messages[-1].role == 'assistant' %}{{ raise_exception('it is not my turn') }}{% endif %}
{% if add_generation_prompt %}<|assistant|>{% endif %}"""  # noqa: E501


def _numbered(spellings):
    return {spelling: id for id, spelling in enumerate(spellings)}


def _byte_letters():
    unprintable = iter(range(0x100, 0x200))
    return [
        chr(byte if chr(byte).isprintable() and byte != 0x20 else next(unprintable))
        for byte in range(256)
    ]


def _byte_level():
    """As GPT-2's and Llama 3's. Some tokens end one character and start the next."""
    merges = [["t", "h"], ["th", "e"], ["Ġ", "the"], ["Ã", "©"], ["©", "Ã"], ["Ġ", "â"], ["Ĥ", "¬"]]
    vocabulary = [*SPECIAL, *_byte_letters(), *("".join(pair) for pair in merges)]
    step = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    model = {"type": "BPE", "vocab": _numbered(vocabulary), "merges": merges}
    return {"pre_tokenizer": step, "decoder": step, "model": model}


_METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}


def _byte_fallback():
    """As Llama 2's and Gemma's."""
    merges = [["t", "h"], ["th", "e"], ["▁", "the"], ["▁", "a"]]
    vocabulary = [*SPECIAL, *(f"<0x{byte:02X}>" for byte in range(256)), "▁"]
    vocabulary += [*string.ascii_lowercase, *("".join(pair) for pair in merges)]
    model = {"type": "BPE", "vocab": _numbered(vocabulary), "merges": merges, "unk_token": "<unk>"}
    decoders = [
        {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    ]
    return {
        "pre_tokenizer": _METASPACE,
        "decoder": {"type": "Sequence", "decoders": decoders},
        "model": model | {"byte_fallback": True},
    }


def _unigram():
    """As T5's. Its model would find the special tokens too, even in their full-width form."""
    pieces = [*SPECIAL, "▁", *string.printable.replace(" ", ""), *WORDS]
    model = {"type": "Unigram", "unk_id": 0, "vocab": [[piece, -1.0] for piece in pieces]}
    return {
        "normalizer": {"type": "NFKC"},
        "pre_tokenizer": _METASPACE,
        "decoder": _METASPACE,
        "model": model,
    }


KINDS = {"byte level": _byte_level, "byte fallback": _byte_fallback, "unigram": _unigram}


def folder_files(kind="byte level"):
    """By their stems. Only tokenizer_config.json says that <|system|> is special."""
    flags = {"single_word": False, "lstrip": False, "normalized": False}
    added = [
        flags
        | {"id": id, "content": token, "rstrip": token == "<|end|>"}
        | {"special": token != "<|system|>"}
        for id, token in enumerate(SPECIAL)
    ]
    text = {"Sequence": {"id": "A", "type_id": 0}}
    beginning = {
        "type": "TemplateProcessing",
        "single": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, text],
        "pair": [text, {"Sequence": {"id": "B", "type_id": 0}}],
        "special_tokens": {"<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]}},
    }
    short = {"direction": "Right", "max_length": 8, "strategy": "LongestFirst", "stride": 0}
    tokenizer = {"version": "1.0", "added_tokens": added, "post_processor": beginning}
    return {
        "tokenizer": tokenizer | {"truncation": short} | KINDS[kind](),
        "tokenizer_config": {
            "bos_token": "<s>",
            "eos_token": {"__type": "AddedToken", "content": "</s>"},
            "additional_special_tokens": ["<|system|>"],
            "chat_template": TEMPLATE,
        },
    }


def bundle_files(kind):
    return {
        f"{stem}.json": json.dumps(value).encode() for stem, value in folder_files(kind).items()
    }
