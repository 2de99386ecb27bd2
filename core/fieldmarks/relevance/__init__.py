"""Model + image → conditional relevance maps."""
