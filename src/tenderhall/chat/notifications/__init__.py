"""Word to the operator of what needs them, through Apprise or a webhook."""
