"""Events stored once, in columns; protocols that split them; batches gathered on demand."""
