"""Labels and groups: from folders, vectors and users' tables."""
