"""The `fewsight` command, one module for each subcommand."""
