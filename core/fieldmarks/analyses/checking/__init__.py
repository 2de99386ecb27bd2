"""The model check: is the model opened as it was trained, and do its maps show what it does?"""
