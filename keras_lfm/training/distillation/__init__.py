"""Teaching the small model with a transformer's labels. docs/distillation.md gives the method."""
