"""One module or folder for each command, and the steps that several of them share."""
