"""Reading images from files, folders and arrays."""
