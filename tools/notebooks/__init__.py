"""Reading, filling, running and checking a chapter's notebook."""
