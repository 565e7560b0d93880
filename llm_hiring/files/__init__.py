"""Reading and writing files: text, tables, and writes that are whole or not at all."""
