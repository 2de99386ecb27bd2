"""A classifier over any module, and how one is loaded. Nothing here needs relevance rules."""
