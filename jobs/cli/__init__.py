"""The command line. Each command imports its job late, so that --help is quick."""
