"""Other people's IR: reading and writing it with nothing lost."""
