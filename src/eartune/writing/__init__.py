"""Every file is written whole or not at all, and none of the user's is lost to it."""
