"""The wav2vec2-family speech encoder, which the CTC and encoder-decoder families share."""
