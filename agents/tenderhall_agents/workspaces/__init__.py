"""The workspaces in which agents work, and the code that turns what they leave there into evidence."""
