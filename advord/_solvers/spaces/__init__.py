"""The weights, however they are stored, and the Newton system in them."""
