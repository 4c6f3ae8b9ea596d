"""What tasks and learners are made of. Nothing here knows any one of them."""
