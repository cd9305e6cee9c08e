"""Index maths, with no IR: permutations, strided copies and their sizes."""
