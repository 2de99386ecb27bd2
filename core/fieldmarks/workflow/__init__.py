"""Caching, progress and cancelling around the stages. Dashboard, command line and API all call this."""
