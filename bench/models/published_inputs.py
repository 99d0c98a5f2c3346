"""What the published models are fed: sentences, speech and a picture."""

import json

import numpy as np
import tokenizers

from bench.harness import oracle
from bench.harness.oracle import Arrays
from bench.models import published_files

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


def speech() -> Arrays:
    """The Piper voice's sentence, as Whisper hears it."""
    from transformers import WhisperFeatureExtractor

    rate = json.loads(published_files.piper_settings().read_text())["audio"]["sample_rate"]
    wave = oracle.evaluate(published_files.fetch("piper", "f32"), phonemes())["output"].ravel()
    extractor = WhisperFeatureExtractor()
    times = np.arange(0, len(wave), rate / extractor.sampling_rate)
    resampled = np.interp(times, np.arange(len(wave)), wave)
    return dict(extractor(resampled, sampling_rate=extractor.sampling_rate, return_tensors="np"))


def picture(height: int, width: int) -> Arrays:
    """Patches of colour, with some grain."""
    random = np.random.default_rng(0)
    patches = random.normal(size=(1, 3, height // 32, width // 32)).repeat(32, 2).repeat(32, 3)
    return {"pixel_values": random.normal(patches, 0.1).astype(np.float32)}
