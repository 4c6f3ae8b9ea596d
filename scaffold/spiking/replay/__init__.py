"""What is replayed: the memories of the day, and the source that draws a night from them."""
