"""What the published models are fed: sentences, speech and a picture."""

import json

import numpy as np
import numpy.typing as npt
import tokenizers

from bench.harness import oracle
from bench.harness.oracle import Arrays
from bench.models import published_files

_BERT_VOCABULARY = 30522
_SAMPLING_RATE = 16000
_PROMPT = "The old lighthouse stood at the edge of the village, and every evening the keeper"
_TO_TRANSLATE = (
    f"translate English to German: {_PROMPT} climbed the stairs to light the lamp, so that the"
    " fishermen could find their way home through the fog, the rain and the storms of the long"
    " winter, while their families waited for them in the harbour."
)
_SPOKEN = (
    "ðɪ ˈoʊld lˈaɪthaʊs stˈʊd æt ðɪ ˈɛdʒ ʌvðə vˈɪlɪdʒ, ænd ˈɛvɹi ˈiːvnɪŋ ðə kˈiːpɚ klˈaɪmd ðə"  # noqa: RUF001
    " stˈɛɹz tə lˈaɪt ðə lˈæmp, sˈoʊ ðæt ðə fˈɪʃɚmɛn kʊd fˈaɪnd ðɛɹ wˈeɪ hˈoʊm θɹuː ðə fˈɑːɡ,"  # noqa: RUF001
    " ðə ɹˈeɪn ænd ðə stˈɔːɹmz ʌvðə lˈɔŋ wˈɪntɚ, wˌaɪl ðɛɹ fˈæmɪliz wˈeɪɾᵻd."  # noqa: RUF001
)


def sentences(batch: int, tokens: int) -> Arrays:
    """Sentences of unequal lengths, padded to that of the first."""
    lengths = np.linspace(tokens, 2, batch).astype(np.int64)
    mask = (np.arange(tokens) < lengths[:, None]).astype(np.int64)
    words = np.random.default_rng(0).integers(_BERT_VOCABULARY, size=mask.shape)
    return {"input_ids": words * mask, "attention_mask": mask, "token_type_ids": 0 * mask}


def text(model: str) -> Arrays:
    tokenizer = tokenizers.Tokenizer.from_file(str(published_files.tokenizer(model)))
    ids = np.array([tokenizer.encode(_TO_TRANSLATE if model == "t5" else _PROMPT).ids])
    return {"input_ids": ids, "attention_mask": np.ones_like(ids)}


def phonemes() -> Arrays:
    """With both of the voice's noises at 0, so that it has one right answer."""
    numbers = json.loads(published_files.piper_settings().read_text())["phoneme_id_map"]
    ids = [number for symbol in f"^{'_'.join(_SPOKEN)}_$" for number in numbers[symbol]]
    scales = np.array([0, 1, 0], np.float32)
    return {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": scales}


def recording() -> npt.NDArray[np.float64]:
    """The Piper voice's sentence, at the sampling rate of the speech encoders."""
    rate = json.loads(published_files.piper_settings().read_text())["audio"]["sample_rate"]
    wave = oracle.evaluate(published_files.fetch("piper", "f32"), phonemes())["output"].ravel()
    return np.interp(np.arange(0, len(wave), rate / _SAMPLING_RATE), np.arange(len(wave)), wave)


def speech() -> Arrays:
    """The recording, as Whisper hears it."""
    from transformers import WhisperFeatureExtractor

    extractor = WhisperFeatureExtractor()
    return dict(extractor(recording(), sampling_rate=_SAMPLING_RATE, return_tensors="np"))


def waveform(batch: int, samples: int) -> Arrays:
    """The recording, as wav2vec 2.0 hears it."""
    wave = np.resize(recording(), (batch, samples))
    return {"input_values": ((wave - wave.mean()) / wave.std()).astype(np.float32)}


def picture(height: int, width: int, batch: int = 1) -> Arrays:
    """Patches of colour, with some grain."""
    random = np.random.default_rng(0)
    colours = random.normal(size=(batch, 3, height // 32, width // 32))
    patches = colours.repeat(32, 2).repeat(32, 3)
    return {"pixel_values": random.normal(patches, 0.1).astype(np.float32)}
