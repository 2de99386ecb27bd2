"""The audit of a study: its tests as stored steps, and the user's review of the findings."""
