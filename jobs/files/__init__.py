"""All that is read from storage or written to it goes through `storage.Location`."""
