"""The backup of a running hall into one file, and its restore into an empty hall."""
