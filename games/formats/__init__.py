"""Read the file formats that hold games: compression, archives, JSON, tables and PGN text."""
