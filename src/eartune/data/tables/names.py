"""What people call their columns. Within a role, the earlier name wins."""

import re
import unicodedata
from functools import lru_cache

_NAMES = {
    "audio": """audio audio_filepath audio_path audio_file audio_file_name wav wav_filename wav_path wav_file
        wav_filepath speech waveform samples array audio_array audio_data signal path file_path file_name
        file clip clip_path clip_name recording recording_path sound sound_file mp3 flac audio_url fname
        datei dateiname pfad audiodatei fichier archivo arquivo""",
    "processed_audio": "input_values",
    "text": """text sentence transcript transcription transcripts transcriptions normalized_text
        normalised_text normalized_transcription text_normalized raw_transcription raw_text text_tn target_text
        reference ref ground_truth reference_text truth txt wrd words utterance caption prompt phrase
        sentences texts content review tweet message comment comment_text document body query question
        transkript transkription satz texte texto testo tekst frase""",
    "label": """label labels class category intent sentiment target emotion topic class_name class_label
        label_name label_text gold_label tag y""",
    "speaker": """speaker speaker_id client_id speaker_name spk spk_id spkr talker reader reader_id voice
        sprecher locuteur hablante""",
    "language": "language locale lang language_code lang_code source_lang source_language src_lang",
    "target_language": "target_lang target_language tgt_lang",
    "task": "task taskname",
    "channel": "channel channel_id channel_index channel_selector audio_channel kanal",
    "text_file": """text_filepath text_path text_file text_filename txt_path txt_file transcript_path
        transcript_file transcript_filepath transcription_path transcription_file""",
    "labelled_by": "labelled_by",
    "rate": "sampling_rate sample_rate sr rate fs",
    "start": "start start_time begin begin_time offset onset time_start segment_start start_ts t_start",
    "end": "end end_time stop stop_time time_end segment_end end_ts t_end finish",
    "duration": "duration seconds dur audio_duration audio_length length secs",
    "split": "split set subset partition",
    "pair": "text_pair pair second_text",
    "hypothesis": """hypothesis hyp hypotheses prediction pred_text predicted pred predictions predicted_text
        asr asr_output output recognized recognised""",
    "id": "id utt utt_id utterance_id uid key name audio_id file_id clip_id recording_id segment_id",
    # Never taken for a transcript or a label on the strength of their content.
    "other": """index idx unnamed_0 row no nr sentence_id sentence_domain up_votes down_votes age gender sex
        accent accents variant segment score confidence notes note remarks date url source wav_filesize
        attention_mask input_ids input_features token_type_ids input_length""",
}
# Columns that make a pair of texts only together.
PAIRS = (
    *((f"{stem}1", f"{stem}2") for stem in ("sentence", "text", "question", "sent")),
    *((f"{stem}a", f"{stem}b") for stem in ("sentence", "text")),
    ("premise", "hypothesis"),
    *(("question", second) for second in ("sentence", "passage", "answer", "context")),
    *(("query", second) for second in ("passage", "document")),
)
TASKS = {
    **dict.fromkeys(("transcribe", "transcription", "asr"), "transcribe"),
    **dict.fromkeys(("translate", "translation", "ast", "s2t_translation"), "translate"),
}
TRANSLATIONS = ("translation", "translatedtext", "targettext", "tgttext")
REFERENCES = ("reference", "ref", "referencetext", "groundtruth", "truth")
# Beside a recording, these are remarks on it more often than they are its words.
REMARKS = ("comment", "commenttext", "review")
_TIMES = ("start", "end", "duration")
# Times only where the values agree: `from` and `to` may as well hold languages.
_BOUNDS = ("from", "to", "tmin", "tmax")
_UNITS = {
    **dict.fromkeys(("milliseconds", "millis", "msec", "ms"), 0.001),
    **dict.fromkeys(("seconds", "second", "secs", "sec", "s"), 1.0),
    **dict.fromkeys(("minutes", "mins", "min"), 60.0),
}
_ASIDE = re.compile(r"(?<=.)[(\[][^()\[\]]*[)\]]")


def key(name: str) -> str:
    """One spelling for `File Name`, `file_name` and `fileName`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


_RANKS = {
    key(name): (role, rank) for role, names in _NAMES.items() for rank, name in enumerate(names.split())
} | {name: ("paired", 0) for pair in PAIRS for name in pair if name[-1] in "12ab" or name == "premise"}


@lru_cache(maxsize=4096)
def meaning(name: str) -> tuple[str | None, int]:
    """The role that a column's name suggests, and the name's rank within that role."""
    if len(name) > 80:
        return None, 0
    for spelling in (key(name), _without_unit(name)[0], key(_ASIDE.sub("", name))):
        if spelling in _RANKS:
            return _RANKS[spelling]
    return None, 0


@lru_cache(maxsize=256)
def seconds_per_unit(name: str) -> float:
    """0.001 for `start_ms` or `Duration (ms)`."""
    return _without_unit(name)[1]


def may_be_start(name: str) -> bool:
    return _without_unit(name)[0] in ("from", "tmin", "beginn", "anfang", "von", "début", "debut", "inicio")


def _without_unit(name: str) -> tuple[str, float]:
    spelling = key(name)
    for unit, scale in _UNITS.items():
        stem = spelling.removesuffix(unit)
        for candidate in (stem, stem.removesuffix("in")):
            if stem != spelling and (candidate in _BOUNDS or _RANKS.get(candidate, ("", 0))[0] in _TIMES):
                return candidate, scale
    return spelling, 1.0
