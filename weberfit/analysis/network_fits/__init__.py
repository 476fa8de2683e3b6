"""Networks fitted to choices: their weights to a group, and their noise to each player."""
