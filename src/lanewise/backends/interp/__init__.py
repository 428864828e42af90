"""The reference interpreter. It uses no pass and no analysis, since it judges them."""
