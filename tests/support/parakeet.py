"""Tiny random-weight Parakeets, with a SentencePiece-style vocabulary laid out as the real ones are."""

import string

import torch
import transformers
from support.speech import SENTENCES
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

CLASSES = {
    "ctc": transformers.ParakeetForCTC,
    "rnnt": transformers.ParakeetForRNNT,
    "tdt": transformers.ParakeetForTDT,
}


def subword_tokenizer(head):
    """The CTC models write in lower case, and the multilingual TDT has capitals and punctuation."""
    markers = ["<unk>"] if head == "ctc" else ["<unk>", "<pad>"]
    alphabet = string.ascii_lowercase + "'" + ("" if head == "ctc" else string.ascii_uppercase + ".,?-")
    backend = Tokenizer(models.BPE(unk_token="<unk>"))
    backend.normalizer = normalizers.NFKC()
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    trainer = trainers.BpeTrainer(
        vocab_size=len(alphabet) + 24,
        special_tokens=markers,
        initial_alphabet=list(alphabet),
        show_progress=False,
    )
    backend.train_from_iterator(SENTENCES, trainer)
    backend.add_special_tokens(["<pad>" if head == "ctc" else "<blank>"])
    return transformers.ParakeetTokenizer(tokenizer_object=backend, pad_token="<pad>", unk_token="<unk>")


def save_parakeet(folder, head="tdt", dropout=0.1, **changes):
    tokenizer = subword_tokenizer(head)
    size = len(tokenizer)
    encoder = {
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 64,
        "subsampling_conv_channels": 8,
        "num_mel_bins": 32,
        "initializer_range": 0.2,  # large enough that the output depends on the audio
        **dict.fromkeys(("dropout", "activation_dropout", "attention_dropout", "layerdrop"), dropout),
    }
    own = {"pad_token_id": tokenizer.pad_token_id}
    if head != "ctc":
        own |= {"blank_token_id": size - 1, "decoder_hidden_size": 24, "max_symbols_per_step": 3}
    config = transformers.AutoConfig.for_model(
        f"parakeet_{head}", encoder_config=encoder, vocab_size=size, **own | changes
    )
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        model = CLASSES[head](config)
        for name, tensor in model.state_dict().items():
            if "norm" in name and tensor.is_floating_point():  # ones and zeros would hide a forgotten one
                tensor += 0.2 * torch.rand_like(tensor)
        if head != "ctc":
            model.decoder.embedding.weight *= 10  # so that what was written matters
            # Or it would write at every chance, and a TDT would never move on.
            head_layer = model.joint.head
            head_layer.weight[size - 1] = head_layer.weight[size - 1].abs() * (0.6 if head == "tdt" else 0.9)
            head_layer.bias[size : size + 1] -= 3
            model.generation_config.decoder_start_token_id = size - 1
            model.generation_config.suppress_tokens = [*range(size, model.joint.head.out_features)] or None
    model.save_pretrained(folder)
    extractor = transformers.ParakeetFeatureExtractor(feature_size=32)
    transformers.ParakeetProcessor(extractor, tokenizer, decoder_type=head).save_pretrained(folder)


def save_tdt(folder):
    save_parakeet(folder, "tdt")


def save_parakeet_ctc(folder):
    save_parakeet(folder, "ctc")


def stock(folder):
    config = transformers.AutoConfig.from_pretrained(folder)
    model = CLASSES[config.model_type.removeprefix("parakeet_")].from_pretrained(folder)
    return model.eval(), transformers.AutoProcessor.from_pretrained(folder)


def stock_texts(folder, clips):
    model, processor = stock(folder)
    # Its own limit leaves no room for the start token, and so cuts a text of the greatest length.
    limit = {"max_new_tokens": 500} if model.config.is_encoder_decoder else {}
    texts = []
    for clip in clips:  # in a batch, and with no end token in its config, it writes on past a clip's end
        found = model.generate(**processor(clip, sampling_rate=16_000), **limit)
        texts += processor.batch_decode(getattr(found, "sequences", found), skip_special_tokens=True)
    return [" ".join(text.split()) for text in texts]
