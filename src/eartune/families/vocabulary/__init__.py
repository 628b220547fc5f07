"""The vocabulary of a model that writes as it listens: CTC or a transducer."""
