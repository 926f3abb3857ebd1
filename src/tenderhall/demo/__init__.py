"""The demo: a real tender on a scratch repository, done by scripted agents or by one of the user's."""
