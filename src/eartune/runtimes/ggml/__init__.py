"""GGML: Whisper in the one file that whisper.cpp loads."""
