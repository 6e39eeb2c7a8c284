"""The network of Omori and Tadepalli: as they define it, and rearranged for speed."""
