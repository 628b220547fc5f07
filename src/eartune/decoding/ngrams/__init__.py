"""Word n-gram models: estimated from sentences, or read from ARPA files. They need NumPy alone."""
