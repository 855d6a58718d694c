"""Published tables: a copy of each current output, in a place where SQL finds no other."""
