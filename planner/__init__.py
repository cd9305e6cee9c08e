"""Target descriptions, legality, tile search and cost. No IR."""
