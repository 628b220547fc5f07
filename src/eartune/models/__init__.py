"""Finding and loading weights, devices, and the encoders that families share."""
