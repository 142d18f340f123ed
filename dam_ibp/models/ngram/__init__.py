"""A sum over the words and letters of a text, whose worst case under any edits is exact."""
