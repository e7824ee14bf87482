"""The folder of a saved classifier. docs/storage.md describes its format."""
