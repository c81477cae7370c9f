"""Files as people save them, into the database and out again."""
