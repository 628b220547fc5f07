"""Transducers: Parakeet's RNN-T and TDT."""
