"""The code that finds a project's set-up, runs it in a checkout, and caches what it installs."""
