"""Arguments, help and shell completion that all commands share."""
