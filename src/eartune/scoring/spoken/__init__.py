"""Comparing two texts by how they sound: `716` against `seven one six`, `USA` against `U S A`."""
