"""The `splice` command."""
