"""One training run: its model, optimizer and batches, and where its result is kept."""
