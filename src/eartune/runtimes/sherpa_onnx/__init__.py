"""sherpa-onnx: Whisper and Parakeet as the ONNX graphs that it expects, on desktops and phones."""
