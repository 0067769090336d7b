"""The command line: flags and config, the commands, their output, and the one error handler."""
