"""Reading the file formats that hold games: compression, archives, JSON, tables and byte ranges."""
