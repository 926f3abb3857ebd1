"""Calling language models, and rendering their prompts."""
