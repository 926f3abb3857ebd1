"""The commands that change tenders, posts and mail. Each runs in one transaction."""
