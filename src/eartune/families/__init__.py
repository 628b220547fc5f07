"""Model families. Each is a network, a reader and a learner, behind the protocols beside their folders."""
