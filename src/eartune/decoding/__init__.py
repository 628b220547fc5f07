"""Searches over a network's scores. Nothing here holds weights."""
