"""Maps and annotated features → scores."""
