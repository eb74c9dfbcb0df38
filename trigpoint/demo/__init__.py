"""`trigpoint demo`: real models taken through the whole product."""
