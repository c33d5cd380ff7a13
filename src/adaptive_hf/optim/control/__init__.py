"""Step control: how far to trust a direction."""
