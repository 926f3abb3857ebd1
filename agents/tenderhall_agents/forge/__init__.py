"""The runner's calls to GitHub, Gitea and Forgejo. Only the hall's own runner makes them."""
