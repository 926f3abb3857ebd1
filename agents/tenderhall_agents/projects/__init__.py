"""Making a checkout of a project ready: finding its set-up, running it, and keeping what it installs."""
