"""One module of cases for each part of the product."""
