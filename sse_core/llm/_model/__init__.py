"""What reading and writing share: items, calls and their judge, errors, and `Reply`."""
