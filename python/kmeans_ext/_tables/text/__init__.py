"""Single cells and names as people write them. Nothing here knows of columns or arrays of rows."""
