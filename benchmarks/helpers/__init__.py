"""What the scripts of the folder above share. Nothing here is run directly."""
