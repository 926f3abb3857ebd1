"""The librarian's default time. Its first round waits, since a new hall has nothing to tidy."""

from datetime import timedelta

CRON, ZONE = "0 2 * * *", "UTC"
FIRST_WAIT = timedelta(hours=1)
