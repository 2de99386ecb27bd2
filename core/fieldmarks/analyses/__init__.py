"""The methods on a study, as steps whose results are stored."""
