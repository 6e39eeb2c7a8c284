"""`plyscore export`: scored games as flat tables, with a row for each side or each move."""
