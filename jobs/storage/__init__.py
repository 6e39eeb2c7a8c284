"""Reading and writing files, here or behind a URL, and deciding who may write to an OUT."""
